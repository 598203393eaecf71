"""Starting Haboob, nginx and h2o on loopback, and driving them with wrk."""

import json
import os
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
  access_log off; log_not_found off; open_file_cache max=20000; open_file_cache_errors on;
  keepalive_requests 1000000000; sendfile {sendfile}; tcp_nopush on;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{
    listen 127.0.0.1:{port} backlog=4096; listen 127.0.0.1:{secure_port} ssl backlog=4096; root {folder}/site;
    ssl_certificate {folder}/key.pem; ssl_certificate_key {folder}/key.pem; ssl_protocols TLSv1.2 TLSv1.3;
  }}
}}
"""


H2O = """
num-threads: 1
max-connections: 16384
crash-handler: /bin/true
{user}
listen: {{host: 127.0.0.1, port: {port}}}
listen:
  host: 127.0.0.1
  port: {secure_port}
  ssl: {{certificate-file: {folder}/key.pem, key-file: {folder}/key.pem, ocsp-update-interval: 0, neverbleed: OFF}}
hosts: {{default: {{paths: {{/: {{file.dir: {folder}/site}}}}}}}}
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

    def start_wrk(self, seconds: int, connections: int, *script: str, secure: bool = False,
                  path: str = "/8k") -> subprocess.Popen[bytes]:
        """`script` are the arguments of wrk.lua."""
        url = f"https://127.0.0.1:{self.secure_port}{path}" if secure else f"http://127.0.0.1:{self.port}{path}"
        return subprocess.Popen(["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout", "10", "-s",
                                 str(HERE / "wrk.lua"), url, "--", *script], stdout=subprocess.PIPE)

    def wrk(self, seconds: int, connections: int, *script: str, secure: bool = False, path: str = "/8k") -> Figures:
        before = self.cpu_seconds()
        figures = finish_wrk(self.start_wrk(seconds, connections, *script, secure=secure, path=path))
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
    """A site with files of 100 bytes, 8 KB and 2 MB, and a certificate."""
    (folder / "site").mkdir()
    for name, size in (("100", 100), ("8k", 8192), ("2m", 2 << 20)):
        (folder / "site" / name).write_bytes(b"x" * size)
    key = str(folder / "key.pem")
    subprocess.run([*"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench".split(),
                    "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", key],
                   check=True, capture_output=True)


@contextmanager
def serving(bench: Bench, name: str, folder: Path, *settings: str) -> Iterator[Server]:
    """`name` is "Haboob", "h2o", "nginx" or "nginx, sendfile". `settings` are for Haboob."""
    port, secure_port = free_ports(2)
    if name == "Haboob":
        command = [str(bench.programs / "sandstorm"), str(HERE.parents[1] / "sandstorm.cfg"), f"rootDir={folder}/site",
                   f"httpPort={port}", f"httpSecurePort={secure_port}", f"global.aTLS.keyfile={folder}/key.pem",
                   "global.admin.port=-1", "global.trace.sampleRate=0", *settings]
    elif name == "h2o":
        (folder / "h2o.conf").write_text(H2O.format(
            folder=folder, port=port, secure_port=secure_port, user="user: root" if os.geteuid() == 0 else ""))
        command = ["h2o", "-c", str(folder / "h2o.conf")]
    else:
        (folder / "nginx.conf").write_text(NGINX.format(
            folder=folder, port=port, secure_port=secure_port, sendfile="on" if "sendfile" in name else "off"))
        command = ["nginx", "-e", "stderr", "-c", str(folder / "nginx.conf")]
    with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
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
