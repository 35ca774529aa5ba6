"""Plugins that are really installed, in processes of their own."""

import json

import pytest

from tests.registry.sites import Site, doubling

PLAIN = """
    from fedplug.extend import Export, hookimpl

    @hookimpl
    def fedplug_exports():
        return [Export("answer", 42)]
"""
USES_FEDPLUG = """
    @fp.federated_computation(fp.parse_type("{int32}@CLIENTS"))
    def total(x):
        return fp.federated_sum(fp.federated_map(scale, x))
"""
BROKEN = {
    "raises": "RuntimeError: no licence",
    "exits": "SystemExit: 3",
    "future": "written for API 2, and this fedplug has API 1",
    "hookless": "has no hooks",
    "absent": "No module named 'absent'",
    "garbled": "",
}


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    site.install("raises", "raise RuntimeError('no licence')")
    site.install("exits", "raise SystemExit(3)")
    site.install("future", doubling("future", api=2))
    site.install("hookless", doubling("hookless"), entry="hookless = hookless")
    site.install("absent")
    site.install("garbled", entry="garbled = not a module!")
    site.install("first", doubling("twin", 2), entry="twin = first:pack")
    site.install("second", doubling("twin", 3), entry="twin = second:pack")
    site.install("good", doubling("good"), "print('hello')", entry="a = good:pack\nb = good:pack")
    site.write("plain/__init__.py", "from plain import api\n", PLAIN)
    site.write("plain/api.py")
    site.install("plain", entry="plain = plain")
    return site


@pytest.fixture(scope="module")
def seen(troubled):
    output = troubled.python("""
        import json, warnings
        import fedplug as fp

        def scaled(uri, **settings):
            try:
                with fp.deployment(**settings):
                    node = fp.ir.Intrinsic(uri, fp.parse_type("int32 -> int32"))
                    return int(fp.Computation.from_ir(node)(5))
            except ValueError as error:
                return str(error)

        with warnings.catch_warnings(record=True, action="always") as warned:
            total = fp.federated_computation(fp.parse_type("{int32}@CLIENTS"))(fp.federated_sum)
            seen = {
                "sum": int(total([1, 2, 3])),
                "plain": fp.answer,
                "good": scaled("good/scale"),
                "future": scaled("future/scale"),
                "twin": scaled("twin/scale"),
                "both": scaled("twin/scale", prefer=["twin"]),
                "first": scaled("twin/scale", prefer=["first-dist"]),
                "second": scaled("twin/scale", prefer=["Second_Dist"]),
                "left": scaled("twin/scale", disable=["first-dist"]),
            }
        print(json.dumps({**seen, "warned": [str(w.message) for w in warned]}))
    """)
    return json.loads(output.splitlines()[-1])


def test_all_else_works_beside_broken_plugins(seen):
    assert (seen["sum"], seen["good"], seen["plain"]) == (6, 10, 42)


@pytest.mark.parametrize(("module", "reason"), BROKEN.items())
def test_a_broken_plugin_is_warned_of_once_by_its_distribution(seen, module, reason):
    [warning] = [text for text in seen["warned"] if f"{module}-dist 1.0" in text]
    assert reason in warning


def test_a_missing_name_mentions_the_broken_plugins(seen):
    assert "'future/scale'" in seen["future"]
    assert "future-dist 1.0" in seen["future"]


def test_two_entry_points_of_one_name_clash_and_their_distributions_settle_it(seen):
    assert "first-dist 1.0" in seen["twin"]
    assert "second-dist 1.0" in seen["twin"]
    assert "prefer=['first-dist']" in seen["twin"]
    assert seen["both"] == seen["twin"]
    assert (seen["first"], seen["second"], seen["left"]) == (10, 15, 15)


def test_the_listing_is_json_whatever_plugins_print(troubled):
    done = troubled.fedplug("plugins", "--json")
    report = json.loads(done.stdout)
    broken = {plugin["name"] for plugin in report["plugins"] if plugin["error"]}
    assert (done.returncode, done.stderr, broken) == (0, "hello\n", set(BROKEN))
    assert report["resolution"]["twin/scale"]["reference"]["how"] == "clash"


@pytest.mark.parametrize(
    "start",
    [
        "import base",
        "with fp.deployment(disable=['fedplug_intrinsics']): pass",
        "fp.federated_computation(fp.parse_type('{int32}@CLIENTS'))(lambda x: fp.federated_sum(x))",
    ],
)
def test_packs_may_use_fedplug_and_each_other_as_they_are_imported(tmp_path, start):
    site = Site(tmp_path)
    late = "assert total([1, 2]) == 6\nlate = pack.declare('late', 'T -> T')\n"
    site.install("base", doubling("base"), USES_FEDPLUG, late)
    site.install("addon", "from base import late\n", doubling("addon", 5), USES_FEDPLUG)
    output = site.python(f"""
        import fedplug as fp
        {start}
        plugins = fp.extend.registry()
        import addon
        print([p.error for p in plugins.plugins if p.error], "base/late" in plugins.intrinsics)
        print(addon.total([1, 2]))
    """)
    assert output.splitlines() == ["[] True", "15"]


def test_a_package_may_be_imported_before_the_module_that_holds_its_pack(tmp_path):
    site = Site(tmp_path)
    site.write("deep/__init__.py", "fp.federated_sum\nNAME = 'deep'\n")
    site.write("deep/plugin.py", "from deep import NAME\n", doubling("deep"))
    site.install("deep", entry="deep = deep.plugin:pack")
    script = "import deep; print('deep/scale' in deep.fp.extend.registry().intrinsics)"
    assert site.python(script) == "True\n"


def test_fifty_packs_are_listed_without_tensorflow(tmp_path):
    site = Site(tmp_path)
    for number in range(50):
        lazy = f"pack.strategy('heavy{number}', 'tensorflow:Module')\n" * (number < 2)
        site.install(f"acme{number}", doubling(f"acme{number}"), USES_FEDPLUG, lazy)
    output = site.python("""
        import sys
        from fedplug.cli import main
        assert main(["plugins"]) == 0
        assert not {"tensorflow", "jax", "keras", "ray"} & sys.modules.keys()
    """)
    assert "broken" not in output
    assert all(f"\nacme{number}/scale " in output for number in range(50))
