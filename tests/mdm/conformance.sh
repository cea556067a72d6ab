#!/usr/bin/env bash
# Checks the MDM pack against Talend's own WSDLs, which are not part of this project.
#
#   tests/mdm/conformance.sh WSDL_FOLDER
#
# The folder holds webservices.wsdl of 6.x or 7.x, and 5.6/webservices.wsdl with its schemas. The
# binary is $ROWMILL_BINARY, or else the debug build.
set -euo pipefail
wsdls=$(realpath "${1:?usage: conformance.sh WSDL_FOLDER}")
ROWMILL_REPO=$(realpath "$(dirname "$0")/../..")
PATH=$(dirname "$(realpath "${ROWMILL_BINARY:-$ROWMILL_REPO/target/debug/rowmill}")"):$PATH
. "$ROWMILL_REPO/tests/mdm/helpers.sh"

python=$ROWMILL_REPO/target/zeep/bin/python
if ! "$python" -c 'import zeep' 2>/dev/null; then
  python3 -m venv "$ROWMILL_REPO/target/zeep"
  "$python" -m pip install --quiet --disable-pip-version-check zeep
fi

scratch=$(mktemp -d)
trap 'kill $(jobs -p); wait; rm -rf "$scratch"' EXIT

# Has our client send each of its requests, in each of its forms.
exercise() {
  local operations='' function report
  for function in contains starts_with equal not_equal greater greater_or_equal lower lower_or_equal \
    whole_content_contains empty_or_null; do
    operations+="$(op Name $function mug 'predicate = "or"'), "
  done
  search
  search "operations = [$operations]" 'order = { xpath = "Product/Id" }' 'batch_size = 2' 'spell_threshold = 1'
  search "operations = [$(op Id equal 1 'predicate = "not"'), $(op Id lower 3)]" 'store = "staging"' 'skip = 1'
  records
  records 'entity = "Product"' 'order = { xpath = "Id" }' "operations = [$(op Id lower 3)]"
  record 1
  for report in false true; do
    product 4 | put "report = $report" 'task_id_column = "xml"'
    { product 4; product 5; } | put "report = $report"
    { product 4; product 5; } | put "report = $report" "run_process = $report"
    product 3 | put "report = $report" 'partial = { pivot = "Offer", key = "Shop", position = 1 }'
    product 4 | put 'action = "merge"'
    delete 'input = "rows"' 'key = ["xml"]' "recycle = $report" "report = $report" "$(echo 4 | xml_rows)"
  done
  if [ "$1" = 6 ]; then
    where Name contains_sentence 'Blue mug'
    product 3 | put 'partial = { pivot = "Offer", delete = true }'
  fi
  delete "operations = [$(op Id greater 3)]"
  entity=Line delete 'all = true' 'connection = "link"' 'on_subjob_ok = "link"' "$(
    part link tMDMConnection "$(tail -n +2 link.toml)" 'auto_commit = false'
    part end tMDMCommit 'connection = "link"' 'on_subjob_ok = "delete"'
  )"
  rowmill hub init copy.hub --container Shop --from "$url" --user admin --password-env HUB_PASSWORD 2>/dev/null
}

for dialect in 6 5.6; do
  mkdir "$scratch/$dialect"; cd "$scratch/$dialect"
  shop 2>/dev/null; serve; relay
  wsdl=$wsdls/webservices.wsdl
  if [ $dialect = 5.6 ]; then in_five; wsdl=$wsdls/5.6/webservices.wsdl; fi
  exercise $dialect >/dev/null
  "$python" "$MDM/conformance.py" "$wsdl" "$url" requests
done
