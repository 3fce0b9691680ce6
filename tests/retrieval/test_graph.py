import pytest

from tests.knowledge.library import library, notes, write
from tests.retrieval.graphs import ask, name, pairs, triplets
from tests.servers import wait_until

FILES = {
    "ops/deploy.md": (
        "# Deploying\n\nSee [the rota](../people/on%20call.md#week) and [[Glossary|terms]].\n\n"
        "## Steps\n\nFollow the release checklist. [Gone](missing.md), [out](https://example.org).\n\n"
        "### Limits\n\n| region | most |\n|---|---|\n| north | 4 |\n"
    ),
    "ops/checklist.md": "# Release Checklist\n\nRead the Introduction, then see [all](/people/).\n",
    "people/on call.md": "# Rota\n\nAnn takes the first week of the rota.\n",
    "people/README.md": "# People\n\nEveryone who works here. [Terms](../glossary)\n",
    "glossary.md": "# Words\n\nThe Rota is a list. 参见备份手册。\n",
    "intro.md": "# Introduction\n\nWelcome aboard.\n",
    "backup.md": "# 备份手册\n\n每天运行。\n",
    "page.html": '<title>Web page</title><p>A <a href="ops/deploy.md?x=1">link</a>.</p>',
}
LINKS = {
    ("ops/deploy.md", "people/on call.md"),
    ("ops/deploy.md", "glossary.md"),
    ("ops/checklist.md", "people/README.md"),
    ("people/README.md", "glossary.md"),
    ("page.html", "ops/deploy.md"),
}
MENTIONS = {
    ("ops/deploy.md", "ops/checklist.md"),
    ("glossary.md", "people/on call.md"),
    ("glossary.md", "backup.md"),
}


@pytest.fixture(scope="module")
def docs(tmp_path_factory):
    with library(tmp_path_factory.mktemp("graph"), FILES) as served:
        assert served.ingest()["status"] == "SUCCESS"
        yield served


def size(served, tenant="DEFAULT"):
    described = served.http.get(f"/v1/admin/projections/{tenant}").json()
    return described["graph_nodes"], described["graph_relations"]


def test_links_of_every_style_resolve(docs):
    assert pairs(docs, "links_to") == LINKS


def test_a_title_is_mentioned_unless_it_is_generic_or_an_ordinary_word(docs):
    assert pairs(docs, "mentions") == MENTIONS


def test_structure_runs_from_the_tenant_to_the_chunk(docs):
    assert triplets(docs, subject="default") == [
        ("tenant DEFAULT", "has_data_source", "data_source docs")
    ]
    assert pairs(docs, "contains", subject=".") == {(".", path) for path in FILES}
    assert pairs(docs, "parent_of", subject="ops") == {
        ("ops", "ops/deploy.md"),
        ("ops", "ops/checklist.md"),
    }
    assert pairs(docs, "has_version", subject="DEPLOY.MD") == {
        ("ops/deploy.md", "document_version Deploying")
    }
    assert pairs(docs, "parent_of", subject="steps") == {("section Steps", "section Limits")}
    assert pairs(docs, "contains", subject="Limits") == {("section Limits", "table")}
    assert pairs(docs, "supports", object="Steps") == {("chunk", "section Steps")}
    assert triplets(docs, subject=".", object="glossary.md") == [(".", "contains", "glossary.md")]


def test_every_node_is_selected_by_its_key_and_the_counts_agree(docs):
    whole = ask(docs, "subgraphs", start_node="DEFAULT", max_depth=8, max_nodes=100)
    assert (len(whole["nodes"]), len(whole["relations"])) == size(docs)
    for node in whole["nodes"]:
        assert ask(docs, "subgraphs", start_node=node["node_key"], max_nodes=1)["nodes"] == [node]
        assert bool(node["document_id"]) == (node["ownership_scope"] == "DOCUMENT_VERSION")
    for relation in {edge["relation_type"] for edge in whole["relations"]}:
        listed = [edge for edge in whole["relations"] if edge["relation_type"] == relation]
        assert len(triplets(docs, predicate=relation)) == len(listed)
    stated = {edge["relation_type"] for edge in whole["relations"] if edge["source_explicit"]}
    assert stated == {"links_to"}


def test_a_path_leads_from_a_search_hit_to_a_section_of_another_document(docs):
    chunk = docs.search("checklist", lane="sparse", filters={"section_path": "Steps"})[0]["id"]
    path = ask(docs, "paths", start_node=chunk, end_node="Rota", max_depth=8)["paths"][0]
    assert list(map(name, path["nodes"])) == [
        "chunk",
        "section Steps",
        "document_version Deploying",
        "ops/deploy.md",
        "people/on call.md",
        "document_version Rota",
    ]


def test_observing_adds_the_graph_and_changes_no_result(docs):
    observed = docs.ask("follow the steps", observe_graph=True).json()
    assert observed["results"] == docs.search("follow the steps")
    diagnostics = observed["diagnostics"]
    first = diagnostics["graph_documents"][0]
    around = first["related_results"][0]
    assert (first["title"], around["result_id"]) == ("Deploying", observed["results"][0]["id"])
    assert {"Steps", "deploy.md", "glossary.md"} <= {node.get("title") for node in around["nodes"]}
    keys = {node["node_key"] for node in around["nodes"]}
    assert all({e["source_node_key"], e["target_node_key"]} <= keys for e in around["relations"])
    assert 0 < diagnostics["graph_nodes"] <= 100


@pytest.mark.parametrize("body", [{"start_node": "no such\0node"}, {"tenant": "empty"}])
def test_an_unknown_node_gives_empty_lists(docs, body):
    found = ask(docs, "subgraphs", **{"start_node": "Rota"} | body)
    assert (found["nodes"], found["relations"]) == ([], [])


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("triplets", {}),
        ("triplets", {"predicate": "likes"}),
        ("paths", {"start_node": "a", "end_node": " a"}),
        ("paths", {"start_node": "a", "end_node": "b", "max_depth": 9}),
        ("subgraphs", {"start_node": "a", "relationship_types": ["blocks", "blocks"]}),
        ("subgraphs", {"start_node": "a", "cypher": "MATCH (n)"}),
    ],
)
def test_a_bad_request_is_refused(docs, route, body):
    assert docs.http.post(f"/v1/retrieval/graph/{route}", json=body).status_code == 422


@pytest.mark.parametrize("order", [list, reversed])
def test_the_order_of_ingestion_does_not_matter(tmp_path, endpoint, order):
    with library(tmp_path, **endpoint.settings) as served:
        for path in order(FILES):
            write(served.folder, {path: FILES[path]})
            served.ingest()
        assert (pairs(served, "links_to"), pairs(served, "mentions")) == (LINKS, MENTIONS)


def test_edges_and_folders_go_with_their_documents_and_outlast_an_edit(tmp_path, endpoint):
    files = {
        "secret/a.md": "# A\n\n[c](../c.md) on Harbour Dues",
        "b.md": "# B\n\n[c](c.md) on harbour dues",
        "c.md": "# Harbour dues\n\nThey rise.",
    }
    with library(tmp_path, files, **endpoint.settings) as served:
        served.ingest()
        assert len(pairs(served, "links_to") & pairs(served, "mentions")) == 2
        (served.folder / "secret/a.md").unlink()
        write(served.folder, {"c.md": "# Harbour dues\n\nThey fall again."})
        served.ingest()
        assert pairs(served, "links_to") == pairs(served, "mentions") == {("b.md", "c.md")}
        assert triplets(served, object="secret") == []
        assert "secret" not in str(ask(served, "subgraphs", start_node="docs", max_nodes=100))
        (served.folder / "c.md").unlink()
        served.ingest()
        assert pairs(served, "links_to") == pairs(served, "mentions") == set()


def test_tenants_with_the_same_titles_share_nothing(tmp_path, endpoint):
    with library(tmp_path, FILES, tenants=("a", "b"), **endpoint.settings) as served:
        served.ingest(tenant="a")
        alone = size(served, "a")
        write(served.folder, {"only-b/x.md": "# Rota\n\nThe release checklist. [[Glossary]]"})
        served.ingest(tenant="b")
        whole = ask(served, "subgraphs", tenant="a", start_node="a", max_depth=8, max_nodes=100)
        assert {node["owner_id"] for node in whole["nodes"]} == {"a"}
        assert (len(whole["nodes"]), len(whole["relations"])) == size(served, "a") == alone
        for node in ask(served, "subgraphs", tenant="b", start_node="x.md", max_depth=1)["nodes"]:
            if node["logical_id"].startswith("only-b"):
                assert (
                    ask(served, "subgraphs", tenant="a", start_node=node["node_key"])["nodes"] == []
                )


def test_a_dropped_graph_says_so_until_it_is_rebuilt(tmp_path, endpoint):
    with library(tmp_path, FILES, **endpoint.settings) as served:
        served.ingest()
        before, url = size(served), "/v1/admin/projections/DEFAULT"
        served.http.delete(f"{url}?stores=graph", headers={"X-Confirm-Tenant": "DEFAULT"})
        served.ingest(mode="force")
        refusal = served.http.post("/v1/retrieval/graph/triplets", json={"subject": "Rota"})
        assert (refusal.status_code, size(served)) == (503, (0, 0))
        assert refusal.json()["error"]["details"] == {"reindex_required": True}
        searched = served.ask("rota", observe_graph=True).json()
        assert searched["results"]
        assert searched["diagnostics"]["graph_documents"] == []
        served.http.post(f"{url}/reindex")
        wait_until(lambda: not served.http.get(url).json()["rebuilding"])
        assert (size(served), pairs(served, "mentions")) == (before, MENTIONS)


def test_a_large_folder_is_cut_short_and_hides_no_link(tmp_path, endpoint):
    files = notes(260) | {"y.md": "[on](n259.md)", "n259.md": "[on](z.md)", "z.md": "The end."}
    with library(tmp_path, files, **endpoint.settings) as served:
        served.ingest()
        found = ask(served, "paths", start_node="y.md", end_node="z.md", max_depth=8)
        ways = [list(map(name, path["nodes"])) for path in found["paths"]]
        assert sorted(ways[:2]) == [["y.md", ".", "z.md"], ["y.md", "n259.md", "z.md"]]
        near = ask(served, "subgraphs", start_node="y.md")
        assert "z.md" in map(name, near["nodes"])
        assert (len(near["nodes"]), near["diagnostics"]["projection_truncated"]) == (20, True)


def test_a_step_past_ten_thousand_links_says_that_it_was_cut_short(tmp_path, endpoint):
    def linking(targets):
        return " ".join(f"[x](/t{target}.md)" for target in range(targets))

    files = {f"t{n}.md": "The end." for n in range(100)}
    files |= {f"f{n}/hub.md": linking(100) for n in range(99)}
    body = {"subject": "hub.md", "predicate": "links_to", "object": "absent.md"}
    with library(tmp_path, files, **endpoint.settings) as served:
        for links, is_cut in ((99, False), (100, True)):
            write(served.folder, {"last/hub.md": linking(links)})
            served.ingest()
            assert ask(served, "triplets", **body)["diagnostics"]["projection_truncated"] == is_cut


def test_a_structural_relation_alone_is_sought_in_a_thousand_documents(tmp_path, endpoint):
    with library(tmp_path, **endpoint.settings) as served:
        for count, is_cut in ((999, False), (1001, True)):
            write(served.folder, notes(count))
            served.ingest()
            found = ask(served, "triplets", predicate="reply_to")
            assert (found["triplets"], found["diagnostics"]["projection_truncated"]) == ([], is_cut)
