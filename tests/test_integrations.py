"""MCP with the SDK's own client, and the retrievers in their own libraries."""

import asyncio
import os
import sys
from pathlib import Path

import neo4j
from langchain_core.runnables import RunnableLambda
from mcp import Client, StdioServerParameters

from engine.integrations import graphrag, langchain
from tests.graphs import users_data
from tests.test_ask import EXTRACTED

QUESTION, CONTEXT = "Where does Ada work?", ["Ada -[WORKS_AT]-> Acme", "Ada works at Acme."]


def test_mcp(company, server):
    program = str(Path(sys.executable).with_name("engine"))
    command = StdioServerParameters(
        command=program, args=["mcp"], env=os.environ | server.variables()
    )
    home, before = {"head": "p0", "relation": "LIVES_IN"}, users_data(company)

    async def converse():
        async with Client(command) as client:
            tools = (await client.list_tools()).tools
            calls = [
                ("predict", home),
                ("explain", home | {"tail": "c0"}),
                ("ask", {"question": "Where does p7 live?"}),
                ("predict", home | {"head": "p00"}),
            ]
            return tools, [await client.call_tool(*call) for call in calls]

    tools, (predicted, explained, answered, failed) = asyncio.run(converse())
    assert {tool.name: tool.annotations.read_only_hint for tool in tools} == dict.fromkeys(
        ["overview", "predict", "explain", "ask"], True
    )
    assert predicted.structured_content["candidates"][0]["name"] == "c0"
    assert explained.structured_content["evidence"][0]["edges"]
    assert answered.structured_content["answers"] == [{"key": "City:c1", "name": "c1"}]
    assert (failed.is_error, "did you mean" in failed.content[0].text) == (True, True)
    assert users_data(company) == before


def test_langchain(engine):
    engine.cypher(EXTRACTED, write=True)
    retriever = langchain.PathRetriever(engine=engine)
    chain = retriever | RunnableLambda(
        lambda documents: [one.page_content for one in documents[:2]]
    )
    assert chain.invoke(QUESTION) == asyncio.run(chain.ainvoke(QUESTION)) == CONTEXT
    assert retriever.invoke("Who is Napoleon?") == []


def test_neo4j_graphrag(engine, server):
    engine.cypher(EXTRACTED, write=True)
    auth = server.username, server.password
    with neo4j.GraphDatabase.driver(server.uri, auth=auth, telemetry_disabled=True) as driver:
        retriever = graphrag.PathRetriever(driver)
        for result in (
            retriever.search(query_text=QUESTION),
            asyncio.run(retriever.asearch(QUESTION)),
        ):
            assert [item.content for item in result.items[:2]] == CONTEXT
            assert result.items[1].metadata["document"] == "History.pdf"
        assert retriever.search("Who is Napoleon?").metadata["refusal"]["code"] == "no_entity"
