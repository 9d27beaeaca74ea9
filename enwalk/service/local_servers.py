"""Runs Neo4j and Kafka on this machine without Docker, from Maven Central, for a trial and for the tests."""

import base64
import os
import secrets
import shutil
import socket
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, Popen, run
from tempfile import TemporaryDirectory
from typing import Self

from graphstore.runtime.errors import EnwalkError
from ingest.kafka.admin import Brokers, KafkaAdmin

NEO4J_VERSION = "5.26.30"
KAFKA_VERSION = "4.2.1"

_START_SECONDS = 180


def missing_tools() -> list[str]:
    """Return the names of the programs that the servers need and that cannot be found."""
    return [tool for tool in (_java_program(), "mvn") if not shutil.which(tool)]


def free_port() -> int:
    """Return a port on loopback that nothing listens on."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class LocalServer(ABC):
    """Runs a Java server that listens on loopback only, and keeps its data in `folder` from one start to the next."""

    def __init__(self, folder: Path, port: int | None, *artifacts: str) -> None:
        self.folder, self.port = folder.absolute(), port or free_port()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._library = _download(artifacts)
        self._process: Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Start the server, and return once it answers."""
        if _is_listening(self.port):
            raise EnwalkError(f"Port {self.port} is in use.")
        self._process = self._start_java(*self._prepare())
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not self._is_ready():
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise EnwalkError(f"The server did not start: see {self.folder / 'server.log'}.")
                time.sleep(0.2)
        except BaseException:
            self.stop(kill=True)
            raise

    def stop(self, kill: bool = False) -> None:
        """Stop the server cleanly, or `kill` it as a crash would."""
        if self._process:
            self._process.kill() if kill else self._process.terminate()
            self._process.wait()
            self._process = None

    @abstractmethod
    def _prepare(self) -> list[str]:
        """Write the configuration, and return Java's arguments."""

    @abstractmethod
    def _is_ready(self) -> bool:
        """Return whether the server has finished starting."""

    def _start_java(self, *arguments: str) -> Popen[bytes]:
        with (self.folder / "server.log").open("ab") as log:
            command = [_java_program(), "-cp", f"{self._library}/*", *arguments]
            environment = {**os.environ, "NEO4J_HOME": str(self.folder)}
            return Popen(command, cwd=self.folder, env=environment, stdin=DEVNULL, stdout=log, stderr=log)

    def _run_tool(self, *arguments: str) -> None:
        """Run one of the server's own tools to its end."""
        if self._start_java(*arguments).wait():
            raise EnwalkError(f"The server could not be set up: see {self.folder / 'server.log'}.")


class LocalNeo4j(LocalServer):
    """Runs a Neo4j server with a random password. `extra` holds more lines for its configuration."""

    def __init__(self, folder: Path, port: int | None = None, version: str = NEO4J_VERSION, extra: str = "") -> None:
        super().__init__(folder, port, f"org.neo4j:neo4j:{version}")
        self._main = "CommunityEntryPoint" if version.startswith("5.") else "Neo4jCommunity"
        self._extra = extra
        self.url = f"neo4j://127.0.0.1:{self.port}"
        secret = self.folder / "password"
        if not secret.exists():
            secret.touch(0o600)
            secret.write_text(secrets.token_hex(16))
        self.password = secret.read_text()

    def _prepare(self) -> list[str]:
        (self.folder / "conf").mkdir(exist_ok=True)
        (self.folder / "conf" / "neo4j.conf").write_text(
            f"server.bolt.enabled=true\nserver.bolt.listen_address=127.0.0.1:{self.port}\n"
            f"server.bolt.advertised_address=127.0.0.1:{self.port}\nserver.http.enabled=false\n"
            "dbms.usage_report.enabled=false\nclient.allow_telemetry=false\nserver.memory.pagecache.size=2g\n"
            "db.tx_log.preallocate=false\ndb.tx_log.rotation.retention_policy=1G size\n"
            f"db.lock.acquisition.timeout=10s\n{self._extra}\n"
        )
        if not (self.folder / "data" / "dbms" / "auth.ini").exists():
            self._run_tool("org.neo4j.cli.AdminTool", "dbms", "set-initial-password", self.password)
        folders = f"--home-dir={self.folder}", f"--config-dir={self.folder / 'conf'}"
        return ["-Xmx3g", f"org.neo4j.server.{self._main}", *folders, "--console-mode"]

    def _is_ready(self) -> bool:
        return _is_listening(self.port)  # Neo4j opens its port last.


class LocalKafka(LocalServer):
    """Runs a single Kafka broker. `extra` holds more lines for its configuration."""

    def __init__(self, folder: Path, port: int | None = None, extra: str = "") -> None:
        parts = (f"org.apache.kafka:{part}:{KAFKA_VERSION}" for part in ("kafka_2.13", "kafka-tools"))
        super().__init__(folder, port, *parts, "org.apache.logging.log4j:log4j-slf4j-impl:2.25.4")
        self._extra = extra
        self.address = f"127.0.0.1:{self.port}"

    def _prepare(self) -> list[str]:
        controller = f"127.0.0.1:{free_port()}"
        (self.folder / "server.properties").write_text(
            "process.roles=broker,controller\nnode.id=1\nlog.dirs=data\ncontroller.listener.names=CONTROLLER\n"
            f"listeners=PLAINTEXT://{self.address},CONTROLLER://{controller}\ncontroller.quorum.voters=1@{controller}\n"
            "auto.create.topics.enable=false\noffsets.topic.replication.factor=1\noffsets.topic.num.partitions=1\n"
            "transaction.state.log.replication.factor=1\ntransaction.state.log.min.isr=1\n"
            f"transaction.state.log.num.partitions=1\ngroup.initial.rebalance.delay.ms=0\n{self._extra}\n"
        )
        if not (self.folder / "data" / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(secrets.token_bytes(16)).decode().rstrip("=")
            self._run_tool("kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", "server.properties")
        return ["-Xmx1g", "kafka.Kafka", "server.properties"]

    def _is_ready(self) -> bool:
        if _is_listening(self.port):
            with suppress(EnwalkError), KafkaAdmin(Brokers(self.address)):
                return True
        return False


def _java_program() -> str:
    return str(Path(os.environ["JAVA_HOME"], "bin", "java")) if os.environ.get("JAVA_HOME") else "java"


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _download(artifacts: tuple[str, ...]) -> Path:
    """Return a cached folder with these artifacts and all that they depend on, downloading them the first time."""
    if missing := missing_tools():
        raise EnwalkError(
            f"Local servers need Java 17 or later and Maven, but {' and '.join(missing)} cannot be found."
        )
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "enwalk")
    library = cache / "-".join(artifacts[0].split(":")[1:])
    if not library.exists():
        cache.mkdir(parents=True, exist_ok=True)
        named = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
        needed = "".join(f"<dependency>{named.format(*artifact.split(':'))}</dependency>" for artifact in artifacts)
        pom = f"<modelVersion>4.0.0</modelVersion>{named.format('enwalk', 'server', 1)}<dependencies>{needed}</dependencies>"
        with TemporaryDirectory(dir=cache) as scratch:
            Path(scratch, "pom.xml").write_text(f"<project>{pom}</project>")
            command = ["mvn", "--quiet", "--batch-mode", "dependency:copy-dependencies", "-DoutputDirectory=lib"]
            done = run(command, cwd=scratch, capture_output=True, text=True)
            if done.returncode:
                raise EnwalkError(f"Maven could not fetch {artifacts[0]}: {(done.stdout + done.stderr).strip()[:300]}")
            with suppress(OSError):  # Another process may have been first.
                Path(scratch, "lib").rename(library)
    return library
