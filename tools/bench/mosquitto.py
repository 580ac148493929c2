"""A real Mosquitto on loopback, in a folder of its own."""

import getpass
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from hw.sim.wire import spare_port
from models.refusal import Refusal

PROGRAM = shutil.which("mosquitto") or shutil.which("mosquitto", path=os.pathsep.join(["/usr/sbin", "/usr/local/sbin"]))
STARTING_S = 30


class Mosquitto:
    """It keeps its sessions and retained messages over a restart, as a plant's broker should."""

    def __init__(self, folder: Path, settings: str = "allow_anonymous true") -> None:
        self.port = spare_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.process: subprocess.Popen[bytes] | None = None
        self._file = folder / "mosquitto.conf"
        self._file.write_text(
            f"user {getpass.getuser()}\nlog_dest none\nset_tcp_nodelay true\nmax_queued_messages 0\n"
            f"persistence true\npersistence_location {folder}/\nlistener {self.port} 127.0.0.1\n{settings}\n",
            encoding="utf-8",
        )

    def start(self) -> None:
        if not PROGRAM:
            raise Refusal("Mosquitto is not installed. Install it, for example with: sudo apt install mosquitto")
        self.process = subprocess.Popen([PROGRAM, "-c", self._file], stderr=subprocess.DEVNULL)
        give_up = time.monotonic() + STARTING_S
        while self.process.poll() is None and time.monotonic() < give_up:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.01)
        self.stop()
        raise Refusal(f"Mosquitto did not start. See why with: mosquitto -v -c {self._file}")

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.wait()
            self.process = None
