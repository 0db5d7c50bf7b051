import pytest

from nearkin.memory import memory_limit


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": 5000}),
        ("0::/a/b", {"a/memory.max": 5000, "a/b/memory.max": "max"}),
        ("4:memory:/outside\n3:cpu:/", {"memory/memory.limit_in_bytes": 5000}),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": 5000, "memory.max": 2**62}),
    ],
)
def test_a_container_is_known_under_either_version_of_cgroups(tmp_path, groups, files):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in files.items()}
    for name, content in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert memory_limit(tmp_path) == 5000
