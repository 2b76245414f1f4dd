"""Against a loopback server that misbehaves in the ways that real ones do."""

import gzip
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from toy import dna, table

import bindkit
from bindkit import BindkitError
from bindkit.assays.names import Names
from bindkit.assays.sheet import read_sheet
from bindkit.celltype.sheet import Sheet
from bindkit.io import download

BODY = gzip.compress(dna(900_000).encode())
MD5 = hashlib.md5(BODY).hexdigest()
RUNS = ["GATA3_TGTCGT20NGA_AC_3", "GATA3_TGTCGT20NGA_AC_4", "USF1_TGACGA20NGCA_Z_4", "ZeroCycle_TGTCGT20NGA_0_0"]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", sent=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:sent])

    def search(self, query):
        if query.get("target.label") == ["ABSENT"]:
            return self.answer(404, b'{"@graph": []}')
        name = f"{query['biosample_ontology.term_name'][0]}{query['target.label'][0]}"
        file = {key: query[key][0] for key in ("status", "assembly", "file_format", "output_type")}
        file |= {"md5sum": MD5, "file_size": len(BODY), "href": self.server.href or f"/redirect/{name}.gz"}
        others = [file | {"href": "/wrong", **own} for own in ({"status": "archived"}, {"assembly": "mm10"})]
        return self.answer(200, json.dumps({"@graph": [*others, file]}).encode())

    def report(self, query):
        rows = [query["fields"][0].split(",")]
        for number, name in enumerate(RUNS if query["accession"] == ["ERP1"] else []):
            facts = {"run_accession": f"ERR{number}"}
            for kind, file in [("submitted", name), ("fastq", f"ERR{number}")][: 1 + number % 2]:
                path = f"{self.headers['Host']}/files/{file}.fastq.gz"
                facts |= {f"{kind}_ftp": path, f"{kind}_md5": MD5, f"{kind}_bytes": str(len(BODY))}
            rows.append([facts.get(field, "") for field in rows[0]])
        self.answer(200, "\n".join(map("\t".join, rows)).encode())

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path == "/search/" or url.path.endswith("filereport"):
            return (self.search if url.path == "/search/" else self.report)(parse_qs(url.query))
        if url.path.startswith("/redirect"):
            return self.answer(307, Location=url.path.replace("redirect", "files"))
        fault = self.server.faults.pop(0) if self.server.faults else None
        start = 0 if fault == "no ranges" else int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.starts.append(start)
        if fault in (404, 429):
            return self.answer(fault)
        body = {"wrong": BODY[::-1], "too long": BODY * 2}.get(fault, BODY)[start:]
        encoding = {"Content-Encoding": "gzip"}
        return self.answer(206 if start else 200, body, 100_000 if fault == "drop" else None, **encoding)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(download, "BACKOFF_SECONDS", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        own.faults, own.starts, own.href, own.url = [], [], None, f"http://127.0.0.1:{own.server_port}"
        own.handle_error = lambda *_: None
        threading.Thread(target=own.serve_forever, args=(0.01,)).start()
        yield own
        own.shutdown()


def fetch_one(server, folder):
    return folder / bindkit.fetch_encode(cells="K562", tfs="MAX", output=folder, server=server.url)["path"][0]


def test_encode_writes_a_sheet_for_celltype(server, tmp_path, cli):
    wanted = [
        "--cell",
        "K562,H1",
        "--tf",
        "MAX,ABSENT",
        "--mark",
        "H3K27ac",
        "-o",
        tmp_path / "data",
        "--server",
        server.url,
    ]
    dry = cli("fetch", "encode", *wanted, "--dry-run")
    assert table(dry.out)["bytes"].tolist() == [len(BODY)] * 4
    assert "4 files" in dry.err
    assert "ABSENT in H1" in dry.err
    assert not server.starts
    assert not list(tmp_path.iterdir())
    assert cli("fetch", "encode", *wanted).status == cli("fetch", "encode", *wanted).status == 0
    assert len(server.starts) == 4
    sheet = Sheet.read(tmp_path / "data" / "sheet.tsv")
    assert sheet.peaks("MAX")["H1"][0].read_bytes() == sheet.paths("track", "K562", "H3K27ac")[0].read_bytes() == BODY


def test_ena_pairs_each_experiment_with_its_starting_library(server, tmp_path):
    bindkit.fetch_ena("ERP1", tfs="gata3", output=tmp_path, server=server.url)
    (experiment,) = read_sheet(tmp_path / "sheet.tsv", Names({}))
    assert (experiment.tf, experiment.name) == ("GATA3", "GATA3_TGTCGT20NGA_AC")
    assert [(cycle, path.read_bytes()) for path, cycle in experiment.files] == [(0, BODY), (3, BODY), (4, BODY)]
    with pytest.raises(BindkitError, match="no runs for ERP2"):
        bindkit.fetch_ena("ERP2", output=tmp_path, server=server.url)


@pytest.mark.parametrize(
    "faults", [[429, 429], ["wrong"], ["too long"], ["drop", "no ranges"], ["drop", "wrong"]], ids=str
)
def test_passing_faults_are_overcome(faults, server, tmp_path):
    server.faults += faults
    assert fetch_one(server, tmp_path).read_bytes() == BODY
    assert len(list(tmp_path.iterdir())) == 2


def test_a_broken_download_resumes_in_the_next_run(server, tmp_path):
    server.faults += ["drop", 404]
    with pytest.raises(BindkitError, match="HTTP 404"):
        fetch_one(server, tmp_path)
    assert [path.suffix for path in tmp_path.iterdir()] == [".partial"]
    assert fetch_one(server, tmp_path).read_bytes() == BODY
    assert server.starts[-1] > 0


def test_wrong_bytes_never_pass(server, tmp_path):
    server.faults += ["wrong"] * 10
    with pytest.raises(BindkitError, match="wrong checksum"):
        fetch_one(server, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "href", ["/files/..%2F..%2Fout", "/files/..%5Cout", "/files/%2E%2E", "/files/.hidden", "/files/"]
)
def test_a_servers_name_stays_in_the_folder(href, server, tmp_path):
    server.href, folder = href, tmp_path / "a" / "b"
    assert fetch_one(server, folder).read_bytes() == BODY
    assert {path.parent for path in tmp_path.rglob("*") if path.is_file()} == {folder}
