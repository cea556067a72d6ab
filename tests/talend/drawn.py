"""Saves a Talend project as `shop`, for Studio's tests: two jobs with positions, of which one is blocked."""

from studio import chain, context, job, link, node, rows, table, tmap


def at(x, y, component):
    component.attrib.update(posX=str(x), posY=str(y))
    return component


MAP = tmap(
    "tMap_1",
    {"known": "id:int name city total:Integer", "lost": "id:int"},
    table("inputTables", "row1"),
    table("inputTables", "people", {"id": "row1.id"}, innerJoin=True),
    table("varTables", "Var", {"twice:Integer": "row1.amount * 2"}),
    table(
        "outputTables",
        "known",
        {"id": "row1.id", "name": 'people.name + "!"', "city": "context.city", "total": "Var.twice"},
    ),
    table("outputTables", "lost", {"id": "row1.id"}, rejectInnerJoin=True),
)

job(
    "Join",
    context("Default", city="Bergen"),
    context("Prod", city="Oslo"),
    at(64, 192, rows("tFixedFlowInput_1", "id:int amount:int", "1;5\n2;7")),
    at(256, 64, rows("tFixedFlowInput_2", "id:int name", "1;Ada")),
    at(256, 192, MAP),
    at(448, 128, node("tLogRow_1", COMMENT="Those who are known")),
    at(448, 256, node("tLogRow_2")),
    at(64, 384, node("tJava_1", CODE='System.out.println(globalMap.get("tLogRow_1_NB_LINE"));\n// done')),
    link("tFixedFlowInput_1", "tMap_1", "row1"),
    link("tFixedFlowInput_2", "tMap_1", "people", "LOOKUP"),
    link("tMap_1", "tLogRow_1", "known"),
    link("tMap_1", "tLogRow_2", "lost"),
    link("tFixedFlowInput_1", "tJava_1", kind="SUBJOB_OK"),
)
job("Blocked", *chain(at(64, 64, rows("tFixedFlowInput_1", "id:int", "1")), at(256, 64, node("tInHouse_1"))))
