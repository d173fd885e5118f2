"""Result to terminal, CSV and HTML."""
