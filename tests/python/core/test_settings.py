"""The Python face of the configuration. tests/libsrc/config covers the reading of it."""

import pytest
import streampol as sp

from support.build import run_python


def test_settings_are_read_and_set(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_text('[streaming]\npolicy = "per-task"\nmax_streams = 7\npriority = -1\nordering = "host"\n')
    output = run_python(f"""
        import pathlib, streampol as sp
        sp.load_config(pathlib.Path({str(path)!r}))
        print(*sp.config().values())
        for policy in (" Per_Thread ", sp.Policy.SINGLE):
            sp.set_policy(policy)
            print(sp.get_policy().name)
    """)
    assert output.splitlines() == ["per-task 7 -1 host", "PER_THREAD", "SINGLE"]


def test_refusals_change_nothing(tmp_path):
    before, path = sp.config(), tmp_path / "settings.toml"
    path.write_text('[streaming]\nmax_streams = 3\npolicy = "all"\n')
    with pytest.raises(sp.ConfigError, match=r"settings\.toml:3"):
        sp.load_config(path)
    with pytest.raises(sp.ConfigError, match="per-thread, per-task, single"):
        sp.set_policy("all")
    with pytest.raises(TypeError):
        sp.set_policy(1)
    with pytest.raises(ValueError, match="null byte"):
        sp.load_config(f"{path}\0")
    assert sp.config() == before
