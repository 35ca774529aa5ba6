import pickle
import threading
import types

import pytest

import fedplug as fp
from fedplug.extend import Export, LocalExecutor, Pack, hookimpl, make_strategy, registry
from tests.helpers import federated, stage_modes

URI = "acme/scale"


def call(uri=URI, **settings):
    with fp.deployment(**settings):
        return fp.Computation.from_ir(fp.ir.Intrinsic(uri, fp.parse_type("int32 -> int32")))(1)


def defining(name, factor):
    pack = Pack(name, api=1, prefix="acme/")
    pack.kernel("T -> T", name="scale")(lambda xp, x: x * factor)
    return pack


def implementing(pack, factor, strategy=None):
    pack.implementation(URI, strategy)(lambda context, x: x * factor)
    return pack


def test_a_pack_is_there_only_within_its_block_and_thread():
    elsewhere = []
    with fp.testing.plugins(defining("a", 2)):
        assert call() == 2
        thread = threading.Thread(target=lambda: elsewhere.append(URI in registry().intrinsics))
        thread.start()
        thread.join()
    assert elsewhere == [False]
    with pytest.raises(ValueError, match=URI):
        call()


def test_a_pack_that_is_added_twice_does_not_clash_with_itself():
    pack = defining("a", 2)
    with fp.testing.plugins(pack, pack), fp.testing.plugins(pack):
        assert call() == 2


def test_the_order_of_resolution():
    general = implementing(Pack("general", api=1), 3)
    special = implementing(Pack("special", api=1), 4, "reference")
    with fp.testing.plugins(defining("a", 2), special, general):
        assert call(strategy="reference") == 4
        assert call(strategy="compiled") == 3
        assert call(strategy="compiled", disable=["general"]) == 2


def extending(base, name="mine"):
    pack = Pack(name, api=1)
    pack.strategy(name, lambda: make_strategy("composing"), extends=base)
    return pack


def test_a_strategy_has_the_native_code_of_the_nearest_that_it_extends():
    packs = implementing(defining("a", 2), 3), extending("composing"), extending("mine", "yours")
    with fp.testing.plugins(*packs, implementing(Pack("far", api=1), 4, "composing")):
        assert call(strategy="yours") == 4
        with fp.testing.plugins(implementing(Pack("near", api=1), 5, "mine")):
            names = "yours", "mine", "composing", "compiled"
            assert [call(strategy=name) for name in names] == [5, 5, 4, 3]


def test_a_strategy_that_extends_composing_runs_whole_stages():
    total = federated("{int32}@CLIENTS")(fp.federated_sum)
    with fp.testing.plugins(extending("composing")), fp.deployment(strategy="mine"):
        with stage_modes() as modes:
            assert total(list(range(20))) == 190
        assert modes == ["vectorised"] * 2


def quadruple(context, x):
    return x * 4


def test_a_function_that_travels_keeps_the_native_code_that_its_strategy_inherits():
    native, strategy = Pack("acme", api=1), Pack("mine", api=1)
    native.declare("scale", "T -> T")
    native.implementation(URI, "reference")(quadruple)
    strategy.strategy("mine", "fedplug_strategies.reference:Reference", extends="reference")
    node = fp.ir.Intrinsic(URI, fp.parse_type("int32 -> int32"))
    with fp.testing.plugins(native, strategy), fp.deployment(strategy="mine"):
        packed = pickle.dumps(LocalExecutor().closure(node, {}))
    assert pickle.loads(packed)(1) == 4


@pytest.mark.parametrize(
    ("base", "cause"), [("composin", "'mine' .* extends .* mean 'composing'"), ("mine", "itself")]
)
def test_a_strategy_must_extend_another_that_exists(base, cause):
    with fp.testing.plugins(extending(base)), pytest.raises(ValueError, match=cause):
        fp.create_executor(strategy="mine")


def test_a_declared_intrinsic_needs_an_implementation():
    pack = Pack("acme", api=1)
    pack.declare("scale", "T -> T")
    with fp.testing.plugins(pack), pytest.raises(NotImplementedError, match="declared by acme"):
        call()


def test_a_clash_is_an_error_at_lookup_that_prefer_or_disable_settles():
    with fp.testing.plugins(defining("a", 2), defining("b", 3), defining("c", 4)):
        assert federated("{int32}@CLIENTS")(fp.federated_sum)([1, 2]) == 3
        with pytest.raises(ValueError, match="registered by a and b and c"):
            call()
        assert [call(prefer=["c", "b"]), call(prefer="a"), call(disable=["a", "c"])] == [4, 2, 3]


def test_a_definition_that_loses_takes_its_own_native_code_with_it():
    with fp.testing.plugins(defining("a", 2), implementing(defining("b", 3), 30)):
        assert [call(prefer=["a"]), call(prefer=["b"])] == [2, 30]


def test_another_pack_replaces_an_intrinsics_own_native_code_but_two_clash():
    own = implementing(defining("a", 2), 20)
    with fp.testing.plugins(own, implementing(Pack("b", api=1), 30)):
        assert [call(), call(prefer=["a"])] == [30, 20]
        with fp.testing.plugins(implementing(Pack("c", api=1), 40)):
            with pytest.raises(ValueError, match="both b and c"):
                call()
            assert call(prefer=["c"]) == 40


def test_disabling_a_plugin_settles_a_clash_of_exports():
    packs = [Pack(name, api=1) for name in "ab"]
    for number, pack in enumerate(packs):
        pack.export("answer", number)
    with fp.testing.plugins(*packs), fp.deployment(disable=["a"]):
        assert fp.answer == 1


def test_disabling_a_uri_leaves_the_others(strategy):
    collect = federated("{int32}@CLIENTS")(fp.federated_collect)
    assert collect([1, 2]) == [1, 2]
    with fp.deployment(disable=["federated_collect"]):
        assert federated("{int32}@CLIENTS")(fp.federated_sum)([1, 2]) == 3
        with pytest.raises(ValueError, match="'federated_collect' is disabled"):
            collect([1, 2])


@pytest.mark.parametrize("name", ["fedplug_intrinsics", "fedplug.intrinsics"])
def test_with_the_intrinsics_plugin_disabled_every_uri_is_a_value_error(strategy, name):
    table = registry().intrinsics
    uris = [uri for uri in table if table.owner(uri).name == "fedplug_intrinsics"]
    assert {"federated_sum", "generic_zero", "sequence_reduce"} <= set(uris)
    for uri in uris:
        with pytest.raises(ValueError, match=f"'{uri}' is disabled"):
            call(uri, disable=[name])


@pytest.mark.parametrize("setting", ["prefer", "disable"])
def test_a_misspelt_plugin_is_an_error(setting):
    with pytest.raises(ValueError, match=rf"`{setting}` names .* Did you mean 'fedplug_passes'"):
        call(**{setting: ["fedplug_pases"]})


def test_installing_a_pass_changes_nothing_until_it_is_selected(strategy):
    pack = defining("a", 2)
    pack.kernel("T -> T", name="negate")(lambda xp, x: -x)
    pack.compiler_pass("swap")(lambda node: fp.ir.Intrinsic("acme/negate", node.type_signature))
    identity = federated("int32")(lambda x: x)
    with fp.testing.plugins(pack):
        assert identity(1) == 1
        with fp.deployment(passes=["+acme/swap"]):
            assert identity(1) == -1


def plain(hook, *found):
    return types.SimpleNamespace(**{hook: hookimpl(lambda: found)})


def test_a_plain_pluggy_plugin_whose_hook_runs_once():
    runs = []

    class Plain:
        @hookimpl
        def fedplug_exports(self):
            runs.append(1)
            yield Export("answer", 42)

    with fp.testing.plugins(Plain()), fp.deployment(strategy="reference"):
        assert (fp.answer, fp.answer, runs) == (42, 42, [1])


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (Pack("future", api=2), "API 2"),
        (object(), "has no hooks"),
        (plain("fedplug_export"), "unknown hook 'fedplug_export'"),
        (plain("fedplug_passes", Export("x", 1)), "must return CompilerPass records"),
        (plain("fedplug_exports", Export("x", 1), Export("x", 2)), "2 records named 'x'"),
    ],
)
def test_a_faulty_plugin_is_refused(plugin, message):
    with pytest.raises(Exception, match=message):
        fp.testing.plugins(plugin)


def test_a_pack_refuses_a_repeated_name():
    with pytest.raises(ValueError, match="already has a record named 'acme/scale'"):
        defining("a", 2).declare("scale", "T -> T")


@pytest.mark.parametrize("decorator", ["compiler_pass", "implementation", "syntax"])
def test_a_decorator_without_its_name_is_refused(decorator):
    with pytest.raises(TypeError, match=f"@pack.{decorator}"):
        getattr(Pack("a", api=1), decorator)(lambda node: node)
