from mlcli.cli.main import main

main()
