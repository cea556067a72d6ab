# Small jobs around one component, for the cases of the Processing components.

# flow NAME SCHEMA ROWS: adds a tFixedFlowInput. A bare NULL in ROWS is null.
flow() {
  printf '[components.%s]\ntype = "tFixedFlowInput"\nschema = { %s }\nrows = [%s]\n' "$1" "$2" "${3//NULL/\"{{ null \}\}\"}" >>flows.toml
}

# csv NAME SCHEMA: adds a reader of NAME.csv.
csv() { printf '[components.%s]\ntype = "tFileInputDelimited"\nfile = "%s.csv"\nschema = { %s }\n' "$1" "$1" "$2" >>flows.toml; }

# step TYPE SETTING...: makes job.toml of the flows and a component `step`, which reads `rows` unless told otherwise.
step() {
  local type=$1; shift
  { cat flows.toml; printf '[components.step]\ntype = "%s"\n' "$type"
    case "${1:-}" in input*) ;; *) echo 'input = "rows"' ;; esac
    printf '%s\n' "$@"; } >job.toml
}

# show [PORT] [OPTION...]: runs the job and prints a port's rows, or only the columns in $KEEP. The log goes to `stderr`.
show() {
  local port=step.${1:-main}
  cp job.toml shown.toml
  if [ -n "${KEEP:-}" ]; then
    printf '[components.kept]\ntype = "tFilterColumns"\ninput = "%s"\nkeep = [%s]\n' "$port" "$KEEP" >>shown.toml
    port=kept
  fi
  printf '[components.show]\ntype = "tLogRow"\ninput = "%s"\nheader = %s\n' "$port" "${HEADER:-false}" >>shown.toml
  rowmill run shown.toml "${@:2}" 2>stderr || { cat stderr >&2; return 1; }
}

# refused TEXT...: the job fails `check`, and the report holds each text.
refused() { fails 2 rowmill check job.toml; says "$@"; }
