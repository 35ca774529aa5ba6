import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fedplug as fp
from tests.plugins.learning.helpers import metrics, refusal, train

pd = pytest.importorskip("pandas")
pytest.importorskip("pyarrow")
ClientData = fp.simulation.datasets.ClientData

PLAIN = "site,age,dose,ill\n007,31,0.5,1\n7,45,1234.25,0\n007,-2,2,0\n"
EXPECTED = {"007": ([[31, 0.5], [-2, 2]], [1, 0]), "7": ([[45, 1234.25]], [0])}


def contents(data) -> dict[str, tuple]:
    return {name: tuple(a.tolist() for a in data.arrays(name)) for name in data.client_ids}


def read(text: str, **options):
    Path("t.csv").write_bytes(text.encode())
    return ClientData.from_csv("t.csv", "site", "ill", **options)


FORMS = {
    "plain": PLAIN,
    "tabs": PLAIN.replace(",", "\t"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands": PLAIN.replace("1234.25", '"1,234.25"'),
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "capitals": PLAIN.upper(),
    "padding": PLAIN.replace(",", " , "),
    "title": "Ill, by site\nsite\n\n" + PLAIN,
    "empty rows": PLAIN.replace("\n", "\n\n,,,\n"),
    "empty column": PLAIN.replace("\n", ",\n"),
    "index": "".join(f"{n or ''},{row}\n" for n, row in enumerate(PLAIN.splitlines())),
    "signs": PLAIN.replace("-2", "\N{MINUS SIGN}2").replace("31", "+3.1e1"),
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_the_ways_to_save_a_table_agree(text: str) -> None:
    assert contents(read(text)) == EXPECTED


FAULTS = {
    "no column": (PLAIN.replace("ill", "sick"), "row 1, has no column 'ill'.*'sick'"),
    "empty cell": (PLAIN.replace("45", ""), "row 3, column 'age': the cell is empty"),
    "no client": (PLAIN.replace("\n7", "\n"), "row 3, column 'site': the cell is empty"),
    "text": ("title\n\n" + PLAIN.replace("45", "n/a"), "row 5, column 'age': 'n/a' is not a"),
    "nan": (PLAIN.replace("45", "nan"), "row 3, column 'age': 'nan' is not a"),
    "huge": (PLAIN.replace("45", "1e39"), "row 3, column 'age'.*too large"),
    "short row": (PLAIN.replace(",2,0", ",2"), "row 4, column 'ill'"),
    "long row": (PLAIN.replace("0.5", "0,5"), "row 2, column 5"),
    "two marks": (PLAIN.replace("0.5", '"0,5"'), "row 2, column 'dose'.*decimal mark"),
    "ambiguous": ("site;x;ill\na;1.234;0\n", "row 2, column 'x'.*thousands"),
    "open quote": (PLAIN.replace("45", '"45'), "row 3.*quote"),
    "same name": (PLAIN.replace("age", "dose"), "2 columns named 'dose'"),
    "case": ("site,x,ill\nOslo,1,0\noslo,1,0\n", "row 3, column 'site'.*'Oslo' in row 2"),
    "header alone": ("site,x,ill\n", "no rows"),
    "nothing": ("\n", "is empty"),
}


@pytest.mark.parametrize(("text", "complaint"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_placed(text: str, complaint: str) -> None:
    with pytest.raises(ValueError, match=complaint):
        read(text)


def test_options_settle_what_is_ambiguous() -> None:
    assert contents(read(FAULTS["ambiguous"][0], decimal=",")) == {"a": ([[1234]], [0])}
    assert read(FAULTS["case"][0], case_sensitive_ids=True).client_ids == ["Oslo", "oslo"]


def test_frames_and_parquet_files_agree_with_csv() -> None:
    read(PLAIN)
    frame = pd.read_csv("t.csv", dtype={"site": str}).astype({"site": "category"})
    frame.index = [10, 30, 20]
    frame.to_parquet("t.parquet")
    assert contents(ClientData.from_dataframe(frame, "site", "ill")) == EXPECTED
    assert contents(ClientData.from_parquet("t.parquet", "site", "ill")) == EXPECTED
    columns = ClientData.from_csv("t.csv", "site", text_columns=["age"], ignore_columns=["ill"])
    assert {name: a.tolist() for name, a in columns.arrays("7").items()} == {
        "age": [b"45"],
        "dose": [1234.25],
    }
    for cell in (np.nan, "high"):
        with pytest.raises(ValueError, match="row 30, column 'dose'"):
            ClientData.from_dataframe(frame.assign(dose=[1, cell, 2]), "site")
    with pytest.raises(ValueError, match="no Parquet file"):
        ClientData.from_parquet("t.csv", "site")


def test_a_reference_travels_without_the_table() -> None:
    sent = pickle.dumps(read(PLAIN + "other,1,1,1\n" * 5000).reference("other", 3000))
    assert len(sent) < 2000
    assert [len(y) for _, y in pickle.loads(sent).loader("other")] == [3000, 2000]
    sent = pickle.dumps(read(PLAIN).reference("7", 1))
    Path("t.csv").write_text(PLAIN.replace("45", "46"))
    with pytest.raises(ValueError, match="is not the file"):
        pickle.loads(sent).loader("7")


def test_without_the_extra_the_command_says_what_to_install() -> None:
    code = "import sys; sys.modules['pyarrow'] = None; from fedplug.cli import main; main()"
    command = [sys.executable, "-c", code, "train", "t.csv", "--label-column", "ill"]
    [line] = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert "pip install 'fedplug[tables]'" in line


def test_the_command_learns_from_a_table_in_its_own_units() -> None:
    import keras

    homes, pets = ("007", "7", "x"), ("=cat", "Dog", "=CAT", "dog")
    rows = [f"{homes[n % 3]};{50000 + n % 2 * 900 + n},5;{pets[n % 4]};?" for n in range(120)]
    name = r"$\bad$ 猫.csv"  # Matplotlib would take this for a formula.
    Path(name).write_text("\n".join(["Home;Weight;Pet;Note", *rows]))
    columns = ("--client-column", "home", "--label-column", "pet", "--ignore-column", "note")
    assert train(name, *columns, "--hidden", "", "--rate", 1, "--rounds", 20, "--out", "run") == 0
    last = metrics("run")[-1]
    assert (last["clients"], last["examples"], last["test_accuracy"]) == (3, 96, 1)
    assert json.loads(Path("run/run.json").read_text())["classes"] == ["=cat", "Dog"]
    model = keras.models.load_model("run/model.keras")
    assert np.argmax(model(np.float32([[50050], [50950]])), 1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("text", "options", "complaint"),
    [
        (PLAIN.replace("2,0", "2,no"), "", "row 4, column 'ill': 'no' is not a number"),
        (PLAIN.replace("2,0", "2,0.5"), "", "row 4, column 'ill': '0.5' is no class"),
        (PLAIN, "--clients 2", "--clients cannot go with --client-column"),
        (PLAIN + "7,1,1,1\n" * 9, "--cohort 3", "the table's 2 clients"),
        ("site,x,ill\na,1,0\nb,1,1\n", "", "too few rows"),
    ],
)
def test_the_command_refuses(
    capsys: pytest.CaptureFixture[str], text: str, options: str, complaint: str
) -> None:
    Path("t.csv").write_text(text)
    columns = ("--client-column", "site", "--label-column", "ill")
    assert complaint in refusal(capsys, "t.csv", *columns, *options.split())


def test_a_clients_training_rows_do_not_depend_on_who_else_is_there() -> None:
    rows = [f"b,{n},{n % 2}" for n in range(30)]
    # The model barely moves, so equal test scores mean that the same rows were held out.
    for name, others in (("alone", ["c,0,0"]), ("joined", ["a,0,0", "c,0,0"])):
        Path(f"{name}.csv").write_text("\n".join(["site,x,ill", *others, *rows]))
        columns = ("--client-column", "site", "--label-column", "ill", "--hidden", "")
        private = ("--dp-noise", 1e-9, "--dp-clip", 1e-9, "--rounds", 1)
        assert train(f"{name}.csv", *columns, *private, "--out", name) == 0
    assert metrics("alone") == metrics("joined")
