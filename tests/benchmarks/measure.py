"""The time and peak memory of a child process."""

import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import psutil


@dataclass
class Timing:
    seconds: float
    peak_mb: float
    output: str | None  # None if it ran out of time
    answers: np.ndarray | None = None


def timed(line, timeout):
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started, peaks, ended = time.perf_counter(), [0], threading.Event()
        process = psutil.Popen(list(map(str, line)), stdout=out, stderr=err)

        def watch():
            with suppress(psutil.Error):
                while not ended.wait(0.05):
                    family = [process, *process.children()]
                    peaks.append(sum(member.memory_info().rss for member in family))
                    if time.perf_counter() - started > timeout:
                        for member in family:
                            member.kill()

        threading.Thread(target=watch, daemon=True).start()
        status = process.wait()
        seconds = time.perf_counter() - started
        ended.set()
        out.seek(0)
        err.seek(0)
        if status and seconds < timeout:
            raise subprocess.CalledProcessError(status, line, stderr=err.read())
        return Timing(seconds, max(peaks) / 1e6, None if status else out.read())
