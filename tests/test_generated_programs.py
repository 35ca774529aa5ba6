import hypothesis

import fedplug as fp
from tests.programs import programs


@hypothesis.settings(max_examples=40)
@hypothesis.given(programs())
def test_reference_compiled_and_loaded_programs_agree(tmp_path_factory, program):
    expected = program.run(strategy="reference")
    program.check(program.run(strategy="compiled"), expected)
    path = tmp_path_factory.getbasetemp() / "generated.pb"
    fp.save(program.computation, path)
    loaded = fp.load(path)
    assert loaded.type_signature == program.computation.type_signature
    program.check(program.run(loaded, strategy="reference"), expected)
