"""Holds our client's requests and the hub's responses against one of Talend's WSDLs.

    conformance.py WSDL HUB_URL LOG_FOLDER

LOG_FOLDER has the requests that relay.py logged. zeep, built from the WSDL, then drives the hub.
"""

import copy
import os
import re
import sys
from pathlib import Path

import requests
import zeep
from lxml import etree
from zeep.exceptions import Fault

WSDL, URL, LOG = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
FIVE = URL.endswith("/TalendPort")
SHOP = {"pk": "Zeep"}
NIL = zeep.xsd.Nil if FIVE else None
SENT_BY_OUR_CLIENT = """ping logout existsDataCluster getDataModel getViewPKs getView viewSearch getItems
getItemsSort getItem putItem putItemArray putItemWithReport putItemWithReportArray partialPutItem
updateItemMetadata deleteItem dropItem deleteItems"""


def load_schema():
    inner = etree.parse(WSDL).find(".//{http://www.w3.org/2001/XMLSchema}schema")
    # Written out, it takes along the prefixes that the WSDL declares around it.
    return etree.XMLSchema(etree.fromstring(etree.tostring(inner), base_url=str(WSDL)))


SCHEMA = load_schema()


def validate(envelope):
    """The name of the message in an envelope, which must fit the schema."""
    message = envelope.find("{http://schemas.xmlsoap.org/soap/envelope/}Body")[0]
    if etree.QName(message).localname != "Fault":
        SCHEMA.assertValid(copy.deepcopy(message))
    return etree.QName(message).localname


class Responses(zeep.Plugin):
    count = 0

    def ingress(self, envelope, http_headers, operation):
        validate(envelope)
        self.count += 1
        return envelope, http_headers


def check_our_requests(client):
    bodies = [file.read_bytes().partition(b"\n\n")[2] for file in LOG.iterdir()]
    names = [validate(etree.fromstring(body)) for body in bodies if b"Envelope" in body]
    binding = next(iter(client.wsdl.bindings.values()))
    expected = {binding.get(name).input.body.qname.localname for name in SENT_BY_OUR_CLIENT.split()}
    assert set(names) == expected, set(names) ^ expected
    return len(names)


def drive(service):
    def call(operation, **fields):
        return service[operation](**fields) if FIVE else service[operation](fields)

    def strings(operation, **fields):
        reply = call(operation, wsDataClusterPK=SHOP, spellTreshold=-1, skip=0, maxItems=-1, **fields)
        return list(reply)

    def condition(path, operator, value):
        fields = {"leftPath": path, "operator": operator, "rightValueOrPath": value}
        return fields | {"stringPredicate": "NONE", "spellCheck": False}

    def search(where=NIL, **more):
        count, *rows = strings("viewSearch", wsViewPK={"pk": "Zeep"}, whereItem=where, **more)
        assert count == f"<totalCount>{len(rows)}</totalCount>"
        return [int(etree.fromstring(row).findtext("Id")) for row in rows]

    def item(number, name):
        xml = f"<Product><Id>{number}</Id><Name>{name}</Name></Product>"
        return {"wsDataClusterPK": SHOP, "wsDataModelPK": SHOP, "xmlString": xml, "isUpdate": False}

    def key(number):
        return {"wsDataClusterPK": SHOP, "conceptName": "Product", "ids": [str(number)]}

    assert call("ping", echo="hello") == "hello"
    xsd = (Path(__file__).parent / "shop.xsd").read_text()
    call("putDataCluster", wsDataCluster={"name": "Zeep", "description": ""})
    call("putDataModel", wsDataModel={"name": "Zeep", "description": "", "xsdSchema": xsd})
    assert call("getDataModel", wsDataModelPK=SHOP).xsdSchema == xsd
    view = {
        "name": "Zeep",
        "description": "",
        "viewableBusinessElements": ["Product/Id", "Product/Name"],
        "searchableBusinessElements": ["Product/Name"],
        "whereConditions": [condition("Product/Id", "LOWER_THAN", "100")],
    }
    call("putView", wsView=view)
    assert call("getView", wsViewPK=SHOP).whereConditions[0].operator == "LOWER_THAN"
    assert [view.pk for view in call("getViewPKs", regex="Z.*")] == ["Zeep"]
    assert call("existsDataCluster", wsDataClusterPK=SHOP) is True

    assert call("putItem", **item(1, "Blue mug")).ids == ["1"]
    keys = call("putItemArray", wsPutItem=[item(2, "Tasse &amp; café"), item(3, "Mugs"), item(100, "Mug")])
    assert [one.ids for one in keys] == [["2"], ["3"], ["100"]]
    call("putItemWithReport", wsPutItem=item(4, "Shirt"), source="zeep", invokeBeforeSaving=False)
    try:
        call("putItemArray", wsPutItem=[item(5, "Cap"), item("x", "Bad")])
    except Fault as fault:
        assert "whole number" in fault.message
    else:
        raise AssertionError("a bad record was taken")
    assert search() == [1, 2, 3, 4]

    mugs = {"whereCondition": condition("Product/Name", "CONTAINS", "mug")}
    cups = {"whereCondition": condition("Product/Name", "CONTAINS", "café")}
    assert search(mugs) == [1, 3]
    assert search({"whereOr": {"whereItems": [mugs, cups]}}, orderBy="Product/Id") == [3, 2, 1]
    assert strings("getItems", conceptName="Product", whereItem=cups) == [
        item(2, "Tasse &amp; café")["xmlString"]
    ]
    call("updateItemMetadata", wsItemPK=key(1), taskId="t")
    stored = call("getItem", wsItemPK=key(1))
    assert (stored.content, stored.taskId) == (item(1, "Blue mug")["xmlString"], "t")

    assert call("deleteItem", wsItemPK=key(2)).ids == ["2"]
    assert call("dropItem", wsItemPK=key(4), partPath="/").wsItemPK.ids == ["4"]
    assert search() == [1, 3]
    assert (
        call("deleteItems", wsDataClusterPK=SHOP, conceptName="Product", wsWhereItem=mugs, spellTreshold=-1)
        == 3
    )
    assert search() == []
    assert call("logout", dummy="") == "OK"


def main():
    assert re.match(r"http://127\.0\.0\.1:", URL), "the hub must be on loopback"
    session, responses = requests.Session(), Responses()
    session.auth, session.trust_env = ("admin", os.environ["HUB_PASSWORD"]), False
    client = zeep.Client(str(WSDL), transport=zeep.Transport(session=session), plugins=[responses])
    sent = check_our_requests(client)
    drive(client.create_service(next(iter(client.wsdl.bindings)), URL))
    dialect = "5.6" if FIVE else "6.x"
    print(f"{dialect}: {sent} requests of ours and {responses.count} responses to zeep fit the WSDL")


main()
