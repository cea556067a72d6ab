#!/usr/bin/env bash
# Writes, in the working directory, a job of 60 components that uses every kind of link, with its data.
set -euo pipefail
mkdir -p inbox
awk 'BEGIN { print "id,name,tier"; for (n = 1; n <= 900; n++) print n ",Customer " n "," n % 3 }' >customers.csv
printf 'sku,title\nA,Tea\nB,Mug\n' >products.csv
echo 'large;400' >settings.txt
printf 'id,amount\n1,5\n2,7\n' | tee inbox/monday.csv >inbox/tuesday.csv
printf 'id,amount\n1,5\n2,lots\n' >refunds.csv

cat >archive.toml <<'TOML'
description = "Keep a copy of the totals"

[components]
totals = { type = "tFileInputDelimited", file = "out/totals.csv" }
copy = { type = "tFileOutputDelimited", input = "totals", file = "out/archive.csv" }
TOML

cat >large.toml <<'TOML'
name = "month_end"
description = "Price each region's orders, and total them"

[context]
large = 0
token = { type = "secret", value = "hunter2-hunter2" }

[schemas]
order = { id = "int", customer_id = "int", sku = "string", quantity = "int", price = "decimal(8,2)" }
payment = { id = "int", amount = "int" }

[components]
first = { type = "tPrejob" }
settings = { type = "tFileInputDelimited", on_component_ok = "first", file = "settings.txt", header = false, schema = { key = "string", value = "string" } }
load = { type = "tContextLoad", input = "settings" }
TOML

after=
for region in north south west; do
  awk -v rows=$((${#region} * 2500)) 'BEGIN {
    print "id,customer_id,sku,quantity,price"
    for (n = 1; n <= rows; n++) print n "," n % 950 "," (n % 2 ? "A" : "B") "," (n % 997 ? n % 9 + 1 : "many") "," n % 80 ".50"
  }' >$region.csv
  cat >>large.toml <<TOML
$region = { type = "tFileInputDelimited", file = "$region.csv", schema = "order"$after }
${region}_bad = { type = "tFileOutputDelimited", input = "$region.reject", file = "out/$region-bad.csv" }
${region}_customers = { type = "tFileInputDelimited", file = "customers.csv", schema = { id = "int", name = "string" } }
${region}_products = { type = "tFileInputDelimited", file = "products.csv", schema = { sku = "string", title = "string" } }
${region}_unique = { type = "tUniqRow", input = "$region", key = "id" }
${region}_priced.type = "tMap"
${region}_priced.input = "${region}_unique"
${region}_priced.lookups.customer = { input = "${region}_customers", on = { id = "customer_id" }, join = "inner" }
${region}_priced.lookups.product = { input = "${region}_products", on = { sku = "sku" } }
${region}_priced.vars.total = "price * quantity"
${region}_priced.outputs.main = { pass = ["id", "customer.name", "product.title"], columns.total = "Var.total" }
${region}_priced.outputs.large = { filter = "Var.total > context.large", pass = ["id"] }
${region}_priced.outputs.strangers = { catch = "lookup", pass = ["*"] }
${region}_large = { type = "tFileOutputDelimited", input = "${region}_priced.large", file = "out/$region-large.csv" }
${region}_strangers = { type = "tFileOutputDelimited", input = "${region}_priced.strangers", file = "out/$region-strangers.csv" }
${region}_sums = { type = "tAggregateRow", input = "${region}_priced", group_by = "title", columns.total = "sum(total)" }
${region}_out = { type = "tFileOutputDelimited", input = "${region}_sums", file = "out/$region.csv" }
${region}_warn = { type = "tWarn", run_if = { after = "$region", condition = "${region}_bad.NB_LINE > 10" }, message = "many bad rows" }
TOML
  after=", on_subjob_ok = \"$region\""
done

cat >>large.toml <<'TOML'
files = { type = "tFileList", on_subjob_ok = "west", directory = "inbox" }
payments = { type = "tFileInputDelimited", iterate = "files", file = "{{ files.CURRENT_FILEPATH }}", schema = "payment" }
positive = { type = "tFilterRow", input = "payments", condition = "amount > 5" }
ledger = { type = "tFileOutputDelimited", input = "positive", file = "out/ledger.csv" }
seen = { type = "tWarn", on_subjob_ok = "payments", message = "read {{ files.CURRENT_FILE }}" }
sums_1 = { type = "tFileInputDelimited", on_subjob_ok = "files", file = "out/north.csv" }
sums_2 = { type = "tFileInputDelimited", file = "out/south.csv" }
sums_3 = { type = "tFileInputDelimited", file = "out/west.csv" }
all = { type = "tUnite", input = ["sums_1", "sums_2", "sums_3"] }
sorted = { type = "tSortRow", input = "all", by = "title" }
totals = { type = "tFileOutputDelimited", input = "sorted", file = "out/totals.csv" }
archive = { type = "tRunJob", on_subjob_ok = "totals", job = "archive.toml" }
refunds = { type = "tFileInputDelimited", on_subjob_ok = "archive", file = "refunds.csv", schema = "payment" }
refunded = { type = "tFileOutputDelimited", input = "refunds", file = "out/refunds.csv" }
done = { type = "tWarn", on_subjob_ok = "refunds", message = "done with {{ context.token }}" }
alarm = { type = "tWarn", on_subjob_error = ["north", "south", "refunds"], message = "the month is not closed" }
last = { type = "tPostjob" }
values = { type = "tContextDump", on_component_ok = "last" }
saved = { type = "tFileOutputDelimited", input = "values", file = "out/context.csv" }
caught = { type = "tLogCatcher" }
serious = { type = "tFilterRow", input = "caught", condition = "priority > 4" }
brief = { type = "tFilterColumns", input = "serious", keep = ["origin", "message"] }
copies = { type = "tReplicate", input = "brief" }
log = { type = "tFileOutputDelimited", input = "copies", file = "out/log.csv" }
TOML
