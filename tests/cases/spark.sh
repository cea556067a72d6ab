# shellcheck shell=bash
# Helpers for the cases of the spark pack. `tests/spark-cluster.sh` starts the cluster.
. "$ROWMILL_REPO/tests/cases/make.sh"

# One case has the cluster at a time. The others get a Spark in one process, which starts sooner.
needs_spark() {
  [ -n "${ROWMILL_TEST_SPARK:-}" ] || { echo "it needs the cluster of tests/spark-cluster.sh"; exit 77; }
  MASTER='local[2]'
}
needs_cluster() {
  needs_spark
  MASTER=$ROWMILL_TEST_SPARK
  exec 9>"$ROWMILL_TEST_SPARK_FOLDER/in-use"; flock 9
}
executor() { pgrep -of "$ROWMILL_TEST_SPARK_FOLDER.*CoarseGrainedExecutorBackend"; }

# outcome NAME COMMAND... keeps in the folder NAME all that a run leaves: `out`, its output, log and status.
outcome() {
  local status=0
  mkdir "$1"; "${@:2}" >"$1/stdout" 2>"$1.log" || status=$?
  echo $status >"$1/status"
  sed -E '/^(info|warning): Spark/d; /is read by one task/d; s/ in [0-9.]+ s$//' "$1.log" >"$1/log"
  [ ! -e out ] || mv out "$1"
}

# both [OPTION...] runs job.toml here, and on Spark with these options. `alike` wants the same of both.
COMMON=()
alike() { both "$@"; diff -r here spark | head -40 >&2; }
both() {
  rm -rf here spark
  outcome here rowmill run job.toml "${COMMON[@]}"
  outcome spark rowmill spark job.toml --master "$MASTER" "${COMMON[@]}" "$@"
  cp spark.log stderr
}

# reads NAME FILE [LINE...] and writes NAME INPUT [LINE...] add delimited readers and writers.
reads() { add "$1" tFileInputDelimited "file = \"$2\"" "${@:3}"; }
writes() { add "$1" tFileOutputDelimited "input = \"$2\"" "file = \"out/$1.csv\"" "${@:3}"; }

# orders ROWS prints seeded orders. ORDER is their schema.
ORDER='schema = { id = "int", customer = "int", city = "string", price = "decimal(8,2)", weight = "double" }'
orders() {
  awk -v rows="$1" 'BEGIN {
    srand(1); split("Lyon|Gent|Oslo|A city whose name is long|", cities, "|"); print "id,customer,city,price,weight"
    for (id = 1; id <= rows; id++)
      printf "%d,%d,%s,%.2f,%.7f\n", id, rand() * rows / 4, cities[1 + int(rand() * 5)], rand() * 100, rand() * 1000
  }'
}
