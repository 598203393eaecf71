"""Starting Haboob and nginx on loopback, and driving them with wrk."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from measure import Bench, Figures

HERE = Path(__file__).resolve().parent
NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; worker_rlimit_nofile 20000;
events {{ worker_connections 16384; }}
http {{
  access_log off; open_file_cache max=20000; keepalive_requests 1000000000; sendfile {sendfile}; tcp_nopush on;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{
    listen 127.0.0.1:{port} backlog=4096; listen 127.0.0.1:{secure_port} ssl backlog=4096; root {folder}/site;
    ssl_certificate {folder}/key.pem; ssl_certificate_key {folder}/key.pem; ssl_protocols TLSv1.2 TLSv1.3;
  }}
}}
"""


@dataclass
class Server:
    pid: int
    port: int
    secure_port: int

    def cpu_seconds(self) -> float:
        """Of all its threads, also those that have ended."""
        return time.clock_gettime((~self.pid << 3) | 2)  # what clock_getcpuclockid gives on Linux

    def kilobytes(self, field: str = "VmRSS") -> float:
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(float(line.split()[1]) for line in lines if line.startswith(field + ":"))

    def start_wrk(self, seconds: int, connections: int, *script: str, secure: bool = False) -> subprocess.Popen[bytes]:
        """`script` are the arguments of wrk.lua."""
        url = f"https://127.0.0.1:{self.secure_port}/8k" if secure else f"http://127.0.0.1:{self.port}/8k"
        return subprocess.Popen(["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout", "10", "-s",
                                 str(HERE / "wrk.lua"), url, "--", *script], stdout=subprocess.PIPE)

    def wrk(self, seconds: int, connections: int, *script: str, secure: bool = False) -> Figures:
        before = self.cpu_seconds()
        figures = finish_wrk(self.start_wrk(seconds, connections, *script, secure=secure))
        return figures | {"cpu": 1e6 * (self.cpu_seconds() - before) / figures["requests"]}


def finish_wrk(wrk: subprocess.Popen[bytes]) -> Figures:
    figures: Figures = json.loads(wrk.communicate()[0].splitlines()[-1])
    return figures


def free_ports(count: int) -> list[int]:
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


def prepare(folder: Path) -> None:
    """A site with one file of 8 KB, and a certificate."""
    (folder / "site").mkdir()
    (folder / "site/8k").write_bytes(b"x" * 8192)
    key = str(folder / "key.pem")
    subprocess.run([*"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench".split(),
                    "-keyout", key, "-out", key], check=True, capture_output=True)


@contextmanager
def serving(bench: Bench, name: str, folder: Path, *settings: str) -> Iterator[Server]:
    """`name` is "Haboob", "nginx" or "nginx, sendfile". `settings` are for Haboob."""
    port, secure_port = free_ports(2)
    if name == "Haboob":
        command = [str(bench.programs / "sandstorm"), str(HERE.parents[1] / "sandstorm.cfg"), f"rootDir={folder}/site",
                   f"httpPort={port}", f"httpSecurePort={secure_port}", f"global.aTLS.keyfile={folder}/key.pem",
                   "global.admin.port=-1", *settings]
    else:
        (folder / "nginx.conf").write_text(NGINX.format(
            folder=folder, port=port, secure_port=secure_port, sendfile="on" if "sendfile" in name else "off"))
        command = ["nginx", "-e", "stderr", "-c", str(folder / "nginx.conf")]
    with (folder / "log").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            while True:
                if process.poll() is not None:
                    raise RuntimeError(f"{name} did not start: {(folder / 'log').read_text()}")
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", secure_port)) == 0:
                        break
                time.sleep(0.02)
            yield Server(process.pid, port, secure_port)
        finally:
            process.terminate()
