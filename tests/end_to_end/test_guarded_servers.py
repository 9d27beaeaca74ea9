"""These tests start servers of their own, with TLS, a password and little memory."""

import shutil
import subprocess
from threading import Event, Timer

import pytest

import enwalk
from enwalk.service.local_servers import LocalKafka, LocalNeo4j, free_port
from tests.support.events import follow, tweet, write_lines


@pytest.fixture(scope="module")
def certificate(tmp_path_factory, java_and_maven):
    if not shutil.which("openssl"):
        pytest.skip("TLS needs openssl to make a certificate")
    folder = tmp_path_factory.mktemp("tls")
    request = "req -x509 -newkey rsa:2048 -nodes -keyout private.key -out public.crt -days 2 -subj /CN=127.0.0.1"
    subprocess.run(
        ["openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    (folder / "both.pem").write_text((folder / "private.key").read_text() + (folder / "public.crt").read_text())
    return folder


def test_kafka_over_tls_and_sasl(certificate, tmp_path):
    port, guarded, controller = free_port(), free_port(), free_port()
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_ann="right";'
    extra = f"""listeners=PLAINTEXT://127.0.0.1:{port},SASL_SSL://127.0.0.1:{guarded},CONTROLLER://127.0.0.1:{controller}
controller.quorum.voters=1@127.0.0.1:{controller}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_ssl.plain.sasl.jaas.config={login}
ssl.keystore.type=PEM
ssl.keystore.location={certificate}/both.pem"""
    correct = {
        "kafka": f"127.0.0.1:{guarded}",
        "kafka_security_protocol": "sasl_ssl",
        "kafka_sasl_mechanism": "plain",
        "kafka_sasl_plain_username": "ann",
        "kafka_sasl_plain_password": "right",
        "kafka_ssl_cafile": certificate / "public.crt",
    }
    give_up = Event()  # the broker may hang up before its refusal is read, which looks like an outage for one try
    watchdog = Timer(150, give_up.set)
    watchdog.daemon = True
    watchdog.start()
    with LocalKafka(tmp_path / "kafka", port, extra):
        with enwalk.Enwalk(**correct) as project:
            project.publish(write_lines(tmp_path / "e.jsonl", [follow("ann", "bob")]))
            assert project.consume(until_idle=True).stored == 1
        for wrong, cause in (
            ({"kafka_sasl_plain_password": "wrong"}, "Authentication"),
            ({"kafka_ssl_cafile": None}, "certificate"),
        ):
            with (
                enwalk.Enwalk(**correct | wrong) as project,
                pytest.raises(enwalk.EnwalkError, match=f"refused.*{cause}"),
            ):
                project.consume(stop=give_up)


def test_neo4j_over_tls_and_with_too_little_memory_for_a_batch(certificate, tmp_path):
    extra = f"""server.bolt.tls_level=REQUIRED
dbms.ssl.policy.bolt.enabled=true
dbms.ssl.policy.bolt.base_directory={certificate}
dbms.ssl.policy.bolt.client_auth=NONE
db.memory.transaction.max=16m"""
    file = write_lines(tmp_path / "e.jsonl", [tweet(f"u{n}", "1") for n in range(20_000)])
    with LocalNeo4j(tmp_path / "neo4j", extra=extra) as server:
        settings = {"store": server.url.replace("://", "+s://"), "neo4j_password": server.password}
        with enwalk.Enwalk(**settings, neo4j_ca_file=certificate / "public.crt") as project:
            assert project.ingest(file).stored == project.status()["tweets"] == 20_000
            assert project.store.batch_events < 20_000
        with enwalk.Enwalk(**settings) as project, pytest.raises(enwalk.EnwalkError):
            project.status()
