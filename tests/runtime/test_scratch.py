import subprocess
import sys
import tempfile

from fitflow.runtime.scratch import remove_abandoned_files

WRITER = """
import sys
from pathlib import Path
import pyarrow as pa
from fitflow.data.output import write_tables

def generate_tables():
    yield pa.table({"name": ["private"] * 200_000})
    print("writing", flush=True)
    sys.stdin.read()

write_tables(generate_tables(), Path(sys.argv[1]))
"""


def test_files_of_killed_writer_are_removed_and_those_of_live_writer_stay(tmp_path, monkeypatch):
    def list_files_with_rows():
        return [path for path in tmp_path.rglob("*") if path.is_file() and b"private" in path.read_bytes()]

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    commands = [[sys.executable, "-c", WRITER, tmp_path / name] for name in ("a.xlsx", "a.csv")]
    writers = [subprocess.Popen(run_command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for run_command in commands]
    assert [writer.stdout.readline() for writer in writers] == [b"writing\n"] * 2
    remove_abandoned_files()
    assert len(list_files_with_rows()) == 2
    for writer in writers:
        writer.kill()
        writer.communicate()
    remove_abandoned_files()
    assert not list(tmp_path.iterdir())
