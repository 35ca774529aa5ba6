import importlib

import pytest

from tests.helpers import run_python


def test_exports_can_be_imported_and_each_module_is_run_once(tmp_path):
    (tmp_path / "acme/tools").mkdir(parents=True)
    (tmp_path / "acme/api.py").write_text("from acme import tools")
    (tmp_path / "acme/tools/__init__.py").write_text("from acme.tools import saw")
    (tmp_path / "acme/tools/saw.py").write_text("print('run'); teeth = 40")
    source = """
        import fedplug.python
        from fedplug.python import computation
        assert computation is fedplug.python.computation

        pack = fedplug.extend.Pack("acme", api=1)
        pack.export("shed", "acme.api")
        with fedplug.testing.plugins(pack):
            from fedplug.shed.tools.saw import teeth
            import fedplug.shed.tools, acme.tools
        assert fedplug.shed.tools is acme.tools
        print(teeth, acme.tools.__spec__.name)
    """
    assert run_python(source, cwd=tmp_path).split() == ["run", "40", "acme.tools"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("fedplug.pyton", "Did you mean 'python'"),
        ("fedplug.framework", "In place of TensorFlow Federated's"),
        ("fedplug.federated_sum", "Import it from fedplug"),
        ("fedplug.ir.nothing", "No module named"),
    ],
)
def test_what_is_no_module_cannot_be_imported(name, cause):
    with pytest.raises(ModuleNotFoundError, match=cause):
        importlib.import_module(name)
