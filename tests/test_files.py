import csv
import gzip
from datetime import date

import pyarrow as pa
import pytest
from pyarrow import parquet

from engine import Connection, InputError
from engine.files.cypher_script import read_script
from engine.files.exports import write_table
from engine.files.tables import NAMES, NODES, TRIPLES, read_table
from engine.pipelines.load import read_files

FACTS = [["007", "knows", "NA"], ["null", "works at", "1e5"], ["Zoë", "knows", "007"]]
PLAIN = "".join("\t".join(fact) + "\n" for fact in FACTS)
SAVED_AS = {
    "plain": PLAIN,
    "commas": PLAIN.replace("\t", ","),
    "spaced commas": PLAIN.replace("\t", ", "),
    "semicolons": PLAIN.replace("\t", ";"),
    "pipes": PLAIN.replace("\t", "|"),
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "empty rows": "\n\t\t\n" + PLAIN.replace("\n", "\n\n"),
    "trailing separators": PLAIN.replace("\n", "\t\t\n"),
    "header": "Subject\tPREDICATE\tobject\n" + PLAIN,
    "title": "Our graph, 2026\n\nhead\trelation\ttail\n" + PLAIN,
    "padded title": "Our graph;;\nhead;relation;tail\n" + PLAIN.replace("\t", ";"),
    "other order": "weight,source,target,type\n" + "".join(f"1,{h},{t},{r}\n" for h, r, t in FACTS),
    "quoted csv": "".join(",".join(f'"{cell}"' for cell in fact) + "\n" for fact in FACTS),
    "quoted tsv": "".join("\t".join(f'"{cell}"' for cell in fact) + "\n" for fact in FACTS),
}


def cells(path, layout=TRIPLES):
    return [row for _, row in read_table(path, layout)]


def graph_in(*paths):
    return read_files(paths, None, None).graph


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_triple_table_reads_the_same_however_it_was_saved(write, form):
    assert cells(write("facts.txt", SAVED_AS[form])) == FACTS


def test_gzip_and_parquet(write, tmp_path):
    parquet.write_table(
        pa.table(list(zip(*FACTS, strict=True)), ["a", "b", "c"]), tmp_path / "f.parquet"
    )
    packed = write("f.parquet.gz", gzip.compress((tmp_path / "f.parquet").read_bytes()))
    assert cells(write("F.TSV.GZ", gzip.compress(PLAIN.encode()))) == cells(packed) == FACTS


def test_quotes_and_commas_in_tsv_are_text(write):
    facts = [['"Weird Al" Y.', "sang", '"Eat It"'], ["a, b, c", "is", '5" disk']]
    assert cells(write("f.tsv", "\n".join(map("\t".join, facts)))) == facts


def test_names_and_node_lists(write):
    assert cells(write("n.tsv", "1,5\t1,5\t\n"), NAMES) == [["1,5", "1,5", ""]]
    assert cells(write("n.tsv", "1\t\t\n2\t\tNameless\n"), NAMES) == [
        ["1", "", ""],
        ["2", "", "Nameless"],
    ]
    assert cells(write("n.csv", "ID,Name\n1,Ada\n"), NAMES) == [["1", "Ada", ""]]
    assert cells(write("n.tsv", "1\tAda\tA, B\n2\tBo\t\n"), NAMES) == [
        ["1", "Ada", "A, B"],
        ["2", "Bo", ""],
    ]
    assert cells(write("n.txt", "key\nSmith, J.\nLee, K.\n"), NODES) == [["Smith, J."], ["Lee, K."]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "f.tsv",
            "a\tr\tb\n\nc\td\n",
            "line 3: expected the columns head, relation, tail but found 2",
        ),
        ("f.tsv", "a r b\nc\tr\td\n", "line 1: expected"),
        ("f.tsv", "a\tr\tb\nc\t\td\n", "line 2: the relation is empty"),
        ("f.csv", 'a,r,b\nc,r,"d\n', "line 2: .* quotes"),
        ("f.tsv", "a\tPREDICTED\tb\n", "line 1: the type PREDICTED"),
        ("f.tsv", "a\tr\t" + "b" * 5000, "line 1: an id is longer"),
        ("f.tsv", "é\tr\tb\n".encode("latin-1"), "not UTF-8"),
        ("f.tsv.gz", gzip.compress(PLAIN.encode())[:-12], "Cannot read"),
        ("f.parquet", "text", "not a Parquet table"),
        ("f.tsv", "\n", "nothing to load"),
        ("f.ttl", "<a> <b> <c> .\n<a> <b> .", "line 2"),
        ("f.csv", ":ID,age:int\n1,old\n", "line 2: 'old' in column age is not a valid int"),
        ("f.csv", ":ID,at:point\n1,x\n", "unsupported type point"),
        ("f.csv", ":START_ID,:END_ID,:TYPE\n1,2,R\n", "line 2: no node has the id '1'"),
        ("f.csv", ":ID,:LABEL\n1,A\n1,B\n", "line 3: the id '1' belongs to another node"),
        ("f.cypher", ":use other\nCREATE ()", "line 1: only cypher-shell"),
    ],
)
def test_a_malformed_file_is_refused_with_its_cause(write, name, content, cause):
    with pytest.raises(InputError, match=cause):
        graph_in(write(name, content))


def test_bulk_csv_has_types_labels_and_id_spaces(write):
    graph = graph_in(
        write("acts.csv", ":START_ID(P);:END_ID(M);:TYPE;year:int\n1;1;ACTED_IN;1999\n"),
        write(
            "people.csv",
            "People\npid:ID(P),born:date,tags:string[],:LABEL\n1,1964-09-02,a;b,Person;Actor\n",
        ),
        write("films.csv", ':ID(M),title,x:IGNORE,:LABEL\n1,"Two\nlines",?,Movie\n'),
    )
    assert list(graph.nodes) == [("Person", "pid", "1"), ("Movie", "import_id", "1")]
    assert graph.labels == {0: {"Actor"}}
    assert graph.properties == {
        0: {"born": date(1964, 9, 2), "tags": ["a", "b"]},
        1: {"title": "Two\nlines"},
    }
    edges = graph.edges["ACTED_IN"]
    assert (list(edges.heads), list(edges.tails), edges.properties) == (
        [0],
        [1],
        {0: {"year": 1999}},
    )


def test_rdf_keeps_apart_terms_with_one_local_name(write):
    path = write(
        "f.ttl",
        """@prefix a: <http://a.example/> . @prefix b: <http://b.example/> .
        a:ada a a:Person; a:name "Ada", "Adа"@ru; a:age 36;
            a:knows [a:name "?"]; b:knows a:bo .""",
    )
    graph = graph_in(path)
    assert set(graph.edges) == {"http://a.example/knows", "http://b.example/knows"}
    ada = graph.nodes["Resource", "uri", "http://a.example/ada"]
    assert (graph.labels[ada], graph.properties[ada]) == (
        {"Person"},
        {"name": ["Ada", "Adа"], "age": 36},
    )
    assert graph_in(path).nodes == graph.nodes


def test_a_script_is_split_only_at_real_semicolons(write):
    script = ":begin\n// it's; a comment\nCREATE (:`a;b` {x: 'c;\\'d'}) /* ; */;\n"
    script += ':commit\n\nRETURN "//;"'
    statements = [
        (place[-6:], text.strip()) for place, text in read_script(write("f.cypher", script))
    ]
    assert statements == [
        ("line 3", "CREATE (:`a;b` {x: 'c;\\'d'}) /* ; */"),
        ("line 6", 'RETURN "//;"'),
    ]


def test_exported_names_do_not_run_in_a_spreadsheet(tmp_path):
    write_table(
        tmp_path / "o.csv", pa.table({"name": ["=1+1", " @x", "a-b"], "score": [-1.5, 0.0, 2.0]})
    )
    with (tmp_path / "o.csv").open() as file:
        assert list(csv.reader(file))[1:] == [["'=1+1", "-1.5"], ["' @x", "0.0"], ["a-b", "2.0"]]


def test_an_env_file_stands_alone(write, monkeypatch):
    monkeypatch.setenv("NEO4J_DATABASE", "elsewhere")
    text = (
        "\ufeff# Wait a minute\r\nNEO4J_URI=neo4j+s://db.example\r\n"
        "NEO4J_PASSWORD=a${HOME}b\r\nAURA_INSTANCEID=1\r\n"
    )
    connection = Connection.from_file(write("credentials.txt", text))
    assert connection == Connection("neo4j+s://db.example", "neo4j", "a${HOME}b")
    assert "HOME" not in repr(connection)
