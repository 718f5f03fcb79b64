"""PostgreSQL, and Kafka Connect with Debezium's connector for it, as real processes."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from streamnb.broker.child import Child
from streamnb.broker.jars import _central_mirror, class_path
from streamnb.broker.java import find_java
from streamnb.broker.ports import free_port
from tests.support.kafka import unavailable
from tests.support.waiting import until

CONNECT = "org.apache.kafka:connect-runtime:4.2.2"
DEBEZIUM = "io.debezium:debezium-connector-postgres:3.7.1.Final"


class Postgres:
    def __init__(self):
        # Debian keeps the server's programs off the path.
        folders = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
        initdb = shutil.which("initdb", path=os.pathsep.join(folders))
        self.programs = (
            Path(initdb or unavailable("no initdb: install postgresql")).resolve().parent
        )
        self.port = free_port()
        # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
        self._folder = Path(tempfile.mkdtemp(prefix="streamnb-postgres-"))
        as_user = []
        if os.geteuid() == 0:
            shutil.chown(self._folder, "nobody")
            as_user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        data = self._folder / "data"
        create = [
            self.programs / "initdb",
            "-D",
            data,
            "-U",
            "postgres",
            "-A",
            "trust",
            "-E",
            "UTF8",
        ]
        subprocess.run(
            [*as_user, *create, "--no-sync", "--locale=C"], check=True, capture_output=True, cwd="/"
        )
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F", "--wal_level=logical"]
        self._child = Child(
            [*as_user, self.programs / "postgres", "-D", data, *options], self._folder / "log"
        )
        until(lambda: self._psql("SELECT 1").returncode == 0, "PostgreSQL to start")

    @property
    def environment(self):
        return {"PGHOST": "127.0.0.1", "PGPORT": str(self.port), "PGUSER": "postgres"}

    def execute(self, sql):
        result = self._psql(sql)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def close(self):
        self._child.stop(20)
        shutil.rmtree(self._folder)

    def _psql(self, sql):
        return subprocess.run(
            [self.programs / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1"],
            input=sql,
            env=os.environ | self.environment,
            capture_output=True,
            encoding="utf-8",
        )


class Connect:
    """Streams every table's changes to PREFIX.public.TABLE, with Connect's default converters."""

    def __init__(self, folder, bootstrap_servers, postgres, prefix, options=None):
        worker = {
            "bootstrap.servers": bootstrap_servers,
            "key.converter": "org.apache.kafka.connect.json.JsonConverter",
            "value.converter": "org.apache.kafka.connect.json.JsonConverter",
            "offset.storage.file.filename": folder / "offsets",
            "listeners": f"http://127.0.0.1:{free_port()}",
            "plugin.discovery": "service_load",
        }
        connector = {
            "name": prefix,
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": "127.0.0.1",
            "database.port": postgres.port,
            "database.user": "postgres",
            "database.dbname": "postgres",
            "plugin.name": "pgoutput",
            "topic.prefix": prefix,
            "topic.creation.default.partitions": 1,
            "topic.creation.default.replication.factor": 1,
            "poll.interval.ms": 50,
        } | (options or {})
        files = [folder / "worker.properties", folder / "connector.properties"]
        for file, properties in zip(files, (worker, connector), strict=True):
            file.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        java = [find_java(), "-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        self.log = folder / "connect.log"
        self._child = Child([*java, "-cp", os.pathsep.join(_jars()), main, *files], self.log)

        def is_streaming():
            assert self._child.wait(0) is None, self.log.read_text()[-5000:]
            return postgres.execute("SELECT state FROM pg_stat_replication") == "streaming"

        try:
            until(is_streaming, f"Debezium to start; see {self.log}")
        except BaseException:
            self.close()
            raise

    def close(self):
        self._child.kill()


def _jars():
    """Connect's come first, because Debezium names another version of Kafka's own."""
    import jgo

    def resolve(coordinates):
        return jgo.build(coordinates, repositories=_central_mirror()).all_jars

    connect, debezium = resolve(CONNECT), resolve(DEBEZIUM)
    logger = [jar for jar in class_path() if jar.name.startswith("slf4j-simple")]
    own = [jar for jar in debezium if not jar.name.startswith(("kafka-", "connect-"))]
    return [str(jar) for jar in (*connect, *own, *logger)]
