# What the MDM cases share. Jobs take their store from store.toml, with `use = "store"`.
MDM=$ROWMILL_REPO/tests/mdm
export HUB_PASSWORD='open sesame'

# store URL [SETTING...]
store() {
  url=$1
  printf '%s\n' '[settings.store]' "url = '$1'" 'username = "admin"' "password = '$HUB_PASSWORD'" "${@:2}" >link.toml
  cat link.toml - <<<'container = "Shop"' >store.toml
}

# A hub with the sample records, which becomes the store.
shop() {
  rowmill hub init shop.hub --container Shop --model "$MDM/shop.xsd" --views "$MDM/views.toml" \
    --users "$MDM/users.toml"
  store hub:shop.hub
  put <"$MDM/records.txt"
}

# start FILE COMMAND... runs a server, and waits for it to print its URL to FILE.
start() {
  : >"$1"
  "${@:2}" >>"$1" &
  server=$!
  until [ -s "$1" ]; do kill -0 $server; sleep 0.05; done
}

# serve [ARGUMENT...] serves shop.hub, which becomes the store.
serve() {
  start served rowmill hub serve shop.hub --port 0 --user admin --password-env HUB_PASSWORD "$@"
  store "$(cat served)"
}

# relay FAULT... puts relay.py in front of the served hub. It logs each request in the folder `requests`.
relay() {
  rm -rf requests
  start relayed python3 "$MDM/relay.py" "$(cat served)" requests "$@"
  store "$(cat relayed)"
}

in_five() { store "${url%/talendmdm/*}/talend/TalendPort"; }

# Runs the function `check` on a hub's file, and on a served one in each dialect.
on_each_store() {
  for kind in file 6 5.6; do
    echo "on the store: $kind" >&2
    mkdir $kind; cd $kind
    shop
    [ $kind = file ] || serve
    [ $kind != 5.6 ] || in_five
    check
    [ $kind = file ] || kill $server
    cd ..
  done
}

# part NAME TYPE [SETTING...] prints a component.
part() { printf '%s\n' "[components.$1]" "type = '$2'" "${@:3}"; }
mdm() { part "$1" "$2" 'use = "store"' "${@:3}"; }
show() { part "show_${1/./_}" tLogRow "input = '$1'"; }
# Prints the component `rows`, with each line of standard input as its column `xml`.
xml_rows() { part rows tFixedFlowInput 'schema = { xml = "string" }' 'rows = [' "$(sed "s/.*/['''&'''],/")" ']'; }
# Runs the components on standard input.
job() { cat <(echo 'include = ["store.toml"]') - >job.toml; rowmill run job.toml --quiet "$@"; }

# put [SETTING...] writes the records on standard input.
put() { { xml_rows; mdm put "${writer:-tMDMOutput}" 'input = "rows"' 'xml_field = "xml"' "$@"; } | job; }
# The same, but it prints the code and the message of each reject.
rejects() { put "$@" "$(show put.reject)" | cut -d'|' -f2,3; }
# records [SETTING...]
records() { { mdm read tMDMInput "$@"; show read; } | job; }
record() { records 'entity = "Product"' "ids = [$1]"; }
# rows VIEW [SETTING...]
rows() { { mdm find tMDMViewSearch "view = '$1'" "${@:2}"; show find; } | job; }
# search [SETTING...] prints the ids that the view $view finds, on one line.
search() { rows "${view:-Products}" "$@" | sed -n 's/.*<Id>\([0-9]*\)<.*/\1/p' | paste -sd' '; }
# op FIELD FUNCTION VALUE [MORE]
op() { printf "{ xpath = 'Product/%s', function = '%s', value = '''%s'''%s }" "$1" "$2" "$3" "${4:+, $4}"; }
# where FIELD FUNCTION VALUE [SETTING...]
where() { search "operations = [$(op "$1" "$2" "$3")]" "${@:4}"; }
delete() { mdm delete tMDMDelete "entity = '${entity:-Product}'" "$@" | job; }
product() { echo "<Product><Id>$1</Id><Name>${2-Item $1}</Name>${3-}</Product>"; }
