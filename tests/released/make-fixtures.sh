#!/usr/bin/env bash
# How state/stored and shop.hub.gz were made. Its argument is the binary of the release, and never today's.
set -euo pipefail
released=$(realpath "$1")
here=$(cd "$(dirname "$0")" && pwd)
export ROWMILL_REPO=$here/../.. TZ=UTC
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rowmill() { "$released" "$@"; }
cp -r "$here/state/jobs" "$work" && cd "$work/jobs"

cp first.csv in.csv
for job in date datetime long decimal double keyless scoped item parent; do rowmill run -q $job.toml; done
rowmill run -q given.toml -p region=us -p source=first-s3cret -p 'link=Server=db;Pwd=link-s3cret'
SOURCE=first-s3cret rowmill run -q secret.toml
# These marks are lower, so that an entry which is taken for another shows.
head -2 first.csv >in.csv
rowmill run -q scoped.toml -p region=us
rowmill run -q long.toml --context prod
SOURCE=second-s3cret rowmill run -q secret.toml
mkdir -p "$here/state/stored" && cp .rowmill/state/*.json "$here/state/stored"

. "$ROWMILL_REPO/tests/mdm/helpers.sh"
shop
echo '<Family><Title>Garden</Title></Family>' | put
echo '<Line><Order>A.1</Order><Number>2</Number><Sent>2024-05-01T09:00:00</Sent><Product>[3]</Product></Line>' | put
product 4 Spade | put 'report = true'
product 5 Rake | put
{
  part rows tFixedFlowInput 'schema = { id = "string" }' 'rows = [["5"]]'
  mdm delete tMDMDelete 'input = "rows"' 'entity = "Product"' 'key = ["id"]' 'recycle = true'
} | job
{
  part rows tFixedFlowInput 'schema = { xml = "string", task = "string" }' "rows = [['$(product 6 Staged)', 'task-1']]"
  mdm put tMDMOutput 'input = "rows"' 'xml_field = "xml"' 'store = "staging"' 'task_id_column = "task"'
} | job
# Serving it once stores the user's password.
start served "$released" hub serve shop.hub --port 0 --user admin --password-env HUB_PASSWORD
kill $server; wait
gzip -9n <shop.hub >"$here/shop.hub.gz"
