"""The soak program works. Seconds are too few to judge growth, so that is tried on made-up figures."""

from rig.mix import SHARES
from soak import WINDOWS, growth, soak


def test_a_short_soak_does_everything_and_samples_every_process(tmp_path):
    windows, done = soak(tmp_path, 3, print)
    assert done.keys() == SHARES.keys()
    assert [len(own) for own in windows.values()] == [WINDOWS] * 4
    assert all(memory > 1 and files > 3 for own in windows.values() for memory, files in own)


def test_growth_counts_only_after_the_warm_up():
    assert list(growth("a", [(20, 10), (50, 30), (51, 33), (52, 29), (51, 31), (52, 32)])) == []
    assert list(growth("a", [(50 + 3 * n, 30) for n in range(6)])) == ["a grew from 53.0 to 65.0 MiB"]
    assert list(growth("a", [(50, 30 + 4 * n) for n in range(6)])) == ["a grew from 34 to 50 descriptors"]
