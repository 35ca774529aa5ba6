"""Fuzzes one target with atheris: python -m fuzz.guided TARGET [libFuzzer's flags]."""

import pathlib
import random
import sys
import tempfile

import atheris


def main() -> None:
    name, *flags = sys.argv[1:]
    with atheris.instrument_imports(include=["fedplug"]):
        from fuzz.targets import TARGETS
    with tempfile.TemporaryDirectory() as scratch:
        corpus, path = pathlib.Path(scratch, "corpus"), pathlib.Path(scratch, "input.bin")
        corpus.mkdir()
        for number, example in enumerate(TARGETS[name].examples()):
            (corpus / str(number)).write_bytes(example)

        def test(content: bytes) -> None:
            path.write_bytes(content)
            TARGETS[name].read(path)

        def mutate(content: bytes, most: int, seed: int) -> bytes:
            from fuzz.mutations import mutate_program

            return mutate_program(content, random.Random(seed))[:most]

        mutator = {"custom_mutator": mutate} if name == "program" else {}
        caps = ["-rss_limit_mb=2048", "-timeout=30", "-max_total_time=60"]
        atheris.Setup([sys.argv[0], str(corpus), *caps, *flags], test, **mutator)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
