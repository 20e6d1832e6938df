import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

import fastface as ff

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and modes")

WRITER = """
import sys, fastface as ff
face = ff.synthetic_faces(1)[0]
with ff.Gallery.open(sys.argv[1]) as gallery:
    for number in range(int(sys.argv[3])):
        names = [f"{sys.argv[2]}-{number}-{half}" for half in "ab"]
        gallery.enroll_all(ff.Face(face.image, face.landmarks, subject=name) for name in names)
        print(*names, flush=True)
"""


def writer(path, prefix, count, **options):
    command = [sys.executable, "-c", WRITER, path, prefix, str(count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def change(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


def require_whole(path, acknowledged, probe):
    with ff.Gallery.open(path) as gallery:
        names = gallery.names
        assert set(acknowledged) <= set(names)
        assert sum(name.endswith("-a") for name in names) * 2 == len(names)  # no half transaction
        assert len(gallery.search(probe, k=9999)) == len(names)


@posix
def test_only_its_owner_can_read_it_and_nothing_else_is_left(gallery, path):
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(path.parent.iterdir()) == [path]


def test_create_replaces_nothing_and_open_creates_nothing(path):
    with pytest.raises(FileNotFoundError):
        ff.Gallery.open(path)
    with pytest.raises(ff.NotFittedError):
        ff.Gallery.create(path, ff.FreeParts())
    path.write_text("mine")
    with pytest.raises(FileExistsError):
        ff.Gallery.create(path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["mine"]


def test_a_killed_writer_loses_nothing_that_it_acknowledged(path, site):
    ff.Gallery.create(path).close()
    acknowledged, journal = [], path.with_name(path.name + "-journal")
    for attempt in range(4):
        with writer(path, f"w{attempt}", 10**6) as process:
            acknowledged += process.stdout.readline().split()
            while not journal.exists():  # it is in the middle of a transaction
                assert process.poll() is None
            process.kill()
            acknowledged += process.stdout.read().rpartition("\n")[0].split()
        require_whole(path, acknowledged, site[0])
    assert len(acknowledged) >= 8


@posix
def test_a_full_disk_loses_nothing(path, site):
    import resource

    ff.Gallery.create(path).close()
    limit = [path.stat().st_size + 100_000] * 2
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)}
    out, errors = writer(path, "w", 10**6, stderr=subprocess.PIPE, **full).communicate()
    assert "FileError" in errors
    assert len(out.split()) >= 10
    require_whole(path, out.split(), site[0])


def test_four_writers_at_once(path, site):
    ff.Gallery.create(path).close()
    processes = [writer(path, f"w{number}", 30) for number in range(4)]
    acknowledged = [name for each in processes for name in each.communicate()[0].split()]
    assert len(acknowledged) == 240
    require_whole(path, acknowledged, site[0])


def test_thousands_of_removals_leave_no_trace(quick, path, tagged, rng):
    quick._database.query("PRAGMA synchronous = OFF")  # only to be quick
    names = {tag: f"person-{tag:05}-" + "x" * (tag % 40) for tag in range(4000)}
    with ff.Gallery.open(path) as reader:
        removed = set()
        for wave in np.split(np.arange(4000), 4):
            quick.enroll_all(tagged(tag, names[tag]) for tag in wave.tolist())
            reader.search(tagged(0))
            for tag in rng.permutation(wave)[:700].tolist():
                quick.remove(names[tag])
                removed.add(tag)
        content = b"".join(each.read_bytes() for each in path.parent.iterdir())
        for tag, name in names.items():
            vector = quick.matcher.enroll(tagged(tag)).vector.tobytes()
            found = name[:12].encode() in content, vector[:16] in content, vector[-16:] in content
            assert found == (tag not in removed,) * 3


def test_verifying_one_person_reads_no_one_else(gallery, path, site):
    change(path, "UPDATE templates SET content = zeroblob(length(content)) WHERE slot > 1")
    with ff.Gallery.open(path) as opened:
        assert opened.score(site[0].subject, site[0]) > 0.3
        for call in (
            lambda: opened.score(site[-1].subject, site[0]),
            lambda: opened.search(site[0]),
        ):
            with pytest.raises(ff.FormatError, match="checksum"):
                call()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(b""), "not a fastface gallery"),
        (lambda path: path.write_bytes(b"photo" * 999), "not a fastface gallery"),
        (lambda path: os.truncate(path, 500_000), "damaged"),
        (lambda path: change(path, "PRAGMA user_version = 2"), "newer"),
        (lambda path: change(path, "CREATE VIEW more AS SELECT 1"), "tables"),
        (lambda path: change(path, "DELETE FROM state"), "damaged"),
        (lambda path: change(path, "UPDATE settings SET content = substr(content, 99)"), "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_and_left_alone(gallery, path, damage, cause):
    gallery.close()
    damage(path)
    before = path.read_bytes()
    with pytest.raises(ff.FormatError, match=cause):
        ff.Gallery.open(path)
    assert path.read_bytes() == before
