"""Finding and reading streampol.toml, through the public API in a fresh process."""

import os
import subprocess

import pytest

from support.build import BUILD

PROGRAM = BUILD / "tests" / "libsrc" / "config" / "show_config"
pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="needs a build with -Dtests=true")

PER_THREAD, PER_TASK, SINGLE = range(3)
ERROR_CONFIG = 4
MEBIBYTE = 1 << 20
PLAIN = '[streaming]\npolicy = "per-task"\nmax_streams = 16\n'


def run(directory, *arguments, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("STREAMPOL_")}
    return subprocess.run(
        [PROGRAM, *arguments],
        cwd=directory,
        env=inherited | variables,
        capture_output=True,
        encoding="utf-8",
        timeout=60,
        check=False,
    )


def settings(directory, *arguments, **variables):
    done = run(directory, *arguments, **variables)
    assert done.returncode == 0, done.stderr
    rows = (line.split(" ", 2) for line in done.stdout.splitlines())
    return {key: (int(value), origin) for key, value, origin in rows}


def error(directory, *arguments, **variables):
    done = run(directory, *arguments, **variables)
    assert done.returncode == ERROR_CONFIG, done.stdout + done.stderr
    return done.stderr


def save(directory, content, name="streampol.toml"):
    directory.mkdir(parents=True, exist_ok=True)
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory / name


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.rstrip(),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        *(PLAIN.encode(encoding) for encoding in ("utf-16", "utf-16-le", "utf-16-be")),
        *(f"\ufeff\ufeff{PLAIN}".encode(encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be")),
        "# réglages\n\n\t[ 'streaming' ] # ours\n  \"policy\"\t=' PER_task '#\nmax_streams=0x10\n\n",
        'streaming.policy = "per-\\u0074ask"\nstreaming . max_streams = +1_6',
        'streaming = {policy = """\nper-task\n""", max_streams = "16"}',
        f"old = '''\n[streaming]\npolicy = 'single'\n'''\n{PLAIN}",
        f"[[jobs]]\npolicy = 1\n{PLAIN}[other.streaming]\nx = 1",
    ],
)
def test_a_file_as_people_save_it(tmp_path, content):
    save(tmp_path, content)
    found = settings(tmp_path)
    assert (found["policy"][0], found["max_streams"][0]) == (PER_TASK, 16)


@pytest.mark.parametrize(
    "header",
    [
        *("", "title = 'ours'", "[Streaming]", "[ STREAMING ]", "[' streaming ']", "[[Streaming]]"),
        *("[streming]", "[straeming]", "[streamming]", "[Streamign]", "[streampol]", "[StreamPool]"),
        *("[stream]", "[Streams]"),
        *("[tool.streaming]", "[tool.streampol]", "[tool.streampol.streaming]", "[streampol.streaming]"),
    ],
)
def test_settings_under_another_header_are_taken(tmp_path, header):
    path = save(tmp_path, PLAIN.replace("[streaming]", header) + "priority = -2\n[other]\nordering = 1")
    found = settings(tmp_path)
    assert [found[key] for key in ("policy", "max_streams", "priority")] == [
        (PER_TASK, f"{path}:2"),
        (16, f"{path}:3"),
        (-2, f"{path}:4"),
    ]


@pytest.mark.parametrize("key", ["MAX_STREAMS", "Max_Streams", "max-streams", "' max streams '"])
@pytest.mark.parametrize("header", ["[streaming]", ""])
def test_a_key_in_another_spelling_is_taken(tmp_path, header, key):
    save(tmp_path, f"{header}\n{key} = 5")
    assert settings(tmp_path)["max_streams"][0] == 5


@pytest.mark.parametrize("place", ["{}\n" + PLAIN, PLAIN + "[Streaming]\n{}", PLAIN + "[streming]\n{}"])
def test_a_stray_setting_joins_those_of_the_streaming_table(tmp_path, place):
    save(tmp_path, place.format("priority = -3\npolicy = 'single'"))
    found = settings(tmp_path)
    assert [found[key][0] for key in ("policy", "max_streams", "priority")] == [PER_TASK, 16, -3]


@pytest.mark.parametrize(
    "theirs",
    [
        "name = 'job'\npriority = 5",
        "name = 'job'\npolicy = 'strict'\npriority = 'high'",
        "[policy]\nretries = 3",
        "[queue]\npriority = 5",
        "[http]\nmax_streams = 100",
        "[retry]\npolicy = 'single'\ndelay = 2",
        "[[jobs]]\npriority = 1\n[[jobs]]\npriority = 2",
        "[production]\npolicy = 'per-task'\nmax_streams = 64",
        "[app]\nname = 'x'\n[app.streaming]\npriority = -1",
        "[streamlit]\npolicy = 'open'",
        "[streams]\npolicy = 'round-robin'",
        "[tool.streaming]\nbitrate = 3\npolicy = 'adaptive'\npriority = 5",
        "[streampol]\nversion = '1.0'",
    ],
)
@pytest.mark.parametrize("ours", ["", "\n[streaming]\nordering = 'host'"])
def test_what_belongs_to_another_program_is_left_alone(tmp_path, theirs, ours):
    save(tmp_path, theirs + ours)
    found = settings(tmp_path)
    assert {found[key][1] for key in ("policy", "max_streams", "priority")} == {"default"}


@pytest.mark.parametrize(
    "theirs",
    [
        "policy = 'strict'\npriority = 'high'\npolice = 1",
        "[profiles.test.streaming]\npolicy = 'single'",
        "[dreaming]\npolicy = 'lucid'",
    ],
)
def test_beside_the_streaming_table_a_doubtful_setting_is_not_ours(tmp_path, theirs):
    save(tmp_path, theirs + "\n[streaming]\nmax_streams = 2")
    found = settings(tmp_path)
    assert (found["policy"][1], found["priority"][1], found["max_streams"][0]) == ("default", "default", 2)


@pytest.mark.parametrize(
    ("word", "logs"),
    [(" INFO\r", True), ("Verbose", True), ("1", True), ("warn", False), ("0", False), ("None", False)],
)
def test_the_words_for_a_log_level(tmp_path, word, logs):
    done = run(tmp_path, STREAMPOL_LOG=word)
    assert (done.returncode, "settings: policy" in done.stderr) == (0, logs)


@pytest.mark.parametrize("word", ["debgu", "2", "info debug", "informational", "/tmp/log"])
def test_an_unknown_log_level_is_refused(tmp_path, word):
    expected = f'STREAMPOL_LOG cannot be "{word}": use "off", "warning", "info" or "debug"'
    assert error(tmp_path, STREAMPOL_LOG=word).endswith(expected)


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        ('[streaming]\npolicy = "per-tusk"', 2, '"per-tusk": use "per-thread", "per-task" or "single"'),
        (
            "x = '''\n\n'''\r\n[streaming]\r\nordering = true",
            5,
            'ordering cannot be true: use "explicit" or "host"',
        ),
        (
            "[streaming]\n\nthreads = 1",
            3,
            'unknown key "threads": [streaming] takes "policy", "max_streams", ',
        ),
        ("[Streaming]\nthreads = 1", 2, 'unknown key "threads"'),
        ("[Streaming]\npolicy = 'per-tusk'", 2, 'cannot be "per-tusk"'),
        ("[streming]\npolicy = 'per-tusk'", 2, 'cannot be "per-tusk"'),
        ("policy = 'per-tusk'", 1, 'cannot be "per-tusk"'),
        ("title = 'x'\npolicy = 'single'\nmax_streams = 0", 3, "cannot be 0"),
        ("polcy = 'single'", 1, 'unknown key "polcy"'),
        ("[tool.streampol]\nmax_stream = 2", 2, 'unknown key "max_stream"'),
        (PLAIN + "[streampol]\nordering = ['host']", 5, "ordering cannot be an array"),
        (PLAIN + "Policy = 'single'", 4, "policy has another value on line 2"),
        ("policy = 'single'\n[streampol]\npolicy = 'per-task'", 3, "policy has another value on line 1"),
        ("[streaming.extra]", 1, 'unknown key "extra"'),
        ("streaming.max_streams = 1025", 1, "cannot be 1025: use an integer from 1 to 1024"),
        ("streaming.max_streams = 4294967297", 1, "cannot be 4294967297"),
        ("streaming.max_streams = 18446744073709551617", 1, "cannot be 18446744073709551617"),
        ("streaming.max_streams = 8.5", 1, "cannot be 8.5"),
        ("streaming.policy = 1", 1, "policy cannot be 1"),
        ("streaming.policy = ['single']", 1, "policy cannot be an array"),
        ('streaming.policy = "single\\u0000"', 1, '"single\\x00"'),
        (f"streaming.policy = '{'€' * 999}'", 1, '€...": use "per-thread"'),
        ("[[streaming]]", 1, "one table"),
        ("streaming = 'single'", 1, "one table"),
        ("[streaming]\npolicy = per-task", 2, "put it in quotes"),
        ("[streaming]\npolicy = \u201csingle\u201d", 2, "curly quote"),
        ("[streaming]\npolicy\u00a0= 'single'", 2, "no-break space"),
        ("[streaming]\npolicy: 'single'", 2, "expected `=`"),
        ("[streaming]\rpolicy = 'single'", 1, "carriage return"),
        (PLAIN + "policy = 'single'", 4, "`policy` was already defined on line 2"),
        (PLAIN + "[other]\nnote = '''\n\n", 5, "no closing '''"),
        ((PLAIN + "# café").encode("cp1252"), 4, "not valid UTF-8"),
        (PLAIN.encode("utf-16") + b"\x00", 4, "not valid UTF-16"),
        ("#\ud800#".encode("utf-16", "surrogatepass"), 1, "not valid UTF-16"),
        ((PLAIN + "#\udc00").encode("utf-16-be", "surrogatepass"), 4, "not valid UTF-16"),
        *(
            (b"\n#" + bad, 2, "not valid UTF-8")
            for bad in (
                b"\xc0\xaf",
                b"\xed\xa0\x80",
                b"\xe2\x82",
                b"\xf4\x90\x80\x80",
                b"\xf8\x88\x80\x80\x80",
            )
        ),
        (PLAIN.encode("utf-32"), 1, "UTF-32"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_an_error_names_the_file_the_line_and_the_cause(tmp_path, content, line, message):
    path = save(tmp_path, content)
    found = error(tmp_path)
    assert found.startswith(f"{path}:{line}: ")
    assert message in found


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_a_system_without_conversion_modules(tmp_path, encoding):
    """Entries in GCONV_PATH hide glibc's own, and these name a module that is not there."""
    save(tmp_path, "module UTF-16LE// INTERNAL absent\nmodule UTF-16BE// INTERNAL absent\n", "gconv-modules")
    save(tmp_path, f"{PLAIN}# réglages €".encode(encoding))
    assert settings(tmp_path, GCONV_PATH=str(tmp_path))["max_streams"][0] == 16

    save(tmp_path, f"{PLAIN}# 😀".encode(encoding))
    if encoding == "utf-8":
        assert settings(tmp_path, GCONV_PATH=str(tmp_path))["max_streams"][0] == 16
    else:
        assert ":4: this line is not valid UCS-2" in error(tmp_path, GCONV_PATH=str(tmp_path))


def test_a_long_path_leaves_room_for_the_cause(tmp_path):
    directory = tmp_path.joinpath(*["é" * 100] * 8)
    save(directory, "streaming.policy = 'none'")
    assert error(directory).endswith(
        'é/streampol.toml:1: policy cannot be "none": use "per-thread", "per-task" or "single"'
    )


def test_only_the_nearest_file_is_read(tmp_path):
    save(tmp_path, PLAIN)
    nearest = save(tmp_path / "a", "\nstreaming.policy = 'single'")
    save(tmp_path / "a" / "b" / "c", "[tool.streampol.streaming]\npolicy = 'per-task'", "pyproject.toml")
    found = settings(tmp_path / "a" / "b" / "c")
    assert found["policy"] == (SINGLE, f"{nearest}:2")
    assert found["max_streams"] == (128, "default")


def test_a_named_file_replaces_the_search(tmp_path):
    save(tmp_path, "not TOML")
    save(tmp_path, PLAIN, "named")
    assert settings(tmp_path, STREAMPOL_CONFIG="named")["policy"] == (PER_TASK, "named:2")
    assert settings(tmp_path, "named", STREAMPOL_CONFIG="absent")["policy"] == (PER_TASK, "named:2")
    assert settings(tmp_path, STREAMPOL_CONFIG="/dev/null")["policy"] == (PER_THREAD, "default")
    assert "streampol.toml:1" in error(tmp_path, STREAMPOL_CONFIG="")


def test_a_file_with_no_streaming_table_is_noted_in_the_log(tmp_path):
    save(tmp_path, "[retry]\npolicy = 'never'")
    done = run(tmp_path, STREAMPOL_LOG="warning")
    assert "policy 0 default" in done.stdout
    assert "has no [streaming] table" in done.stderr


def test_what_is_not_a_file_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "streampol.toml")
    assert "not a regular file" in error(tmp_path)
    assert "it is a directory" in error(tmp_path, ".")
    missing = error(tmp_path, STREAMPOL_CONFIG="absent")
    assert all(part in missing for part in ("absent", "No such file", "STREAMPOL_CONFIG"))


def test_the_size_limit_is_one_mebibyte(tmp_path):
    path = save(tmp_path, PLAIN.ljust(MEBIBYTE, "#"))
    assert settings(tmp_path)["policy"][0] == PER_TASK
    for size in (MEBIBYTE + 1, 1 << 32):
        os.truncate(path, size)
        assert "larger than 1 MiB" in error(tmp_path)


@pytest.mark.parametrize(
    "nest",
    [
        lambda depth: "k = " + "[" * depth + "]" * depth,
        lambda depth: "k = " + "{k = " * depth + "1" + "}" * depth,
        lambda depth: "k." * depth + "k = 1",
        lambda depth: "[" + ".".join("k" * depth) + "]",
    ],
    ids=["arrays", "inline tables", "dotted key", "header"],
)
def test_the_depth_limit_is_64(tmp_path, nest):
    save(tmp_path, f"{nest(64)}\n{PLAIN}")
    assert settings(tmp_path)["policy"][0] == PER_TASK
    for depth in (65, 100_000):
        save(tmp_path, nest(depth))
        assert "more than 64 levels deep" in error(tmp_path)


@pytest.mark.parametrize("line", ["k{}=1\n", "[k{}]\n", "[[k]]#{}\n"])
def test_a_file_of_many_keys(tmp_path, line):
    path = save(tmp_path, "".join(line.format(number) for number in range(80_000)) + PLAIN)
    assert settings(tmp_path)["policy"] == (PER_TASK, f"{path}:80002")
