#!/usr/bin/env bash
# Starts and stops the standalone Spark cluster that the tests and the benchmark use: a master, and two
# workers of one core each, on loopback and in a temporary folder. `python3` must have PySpark.
#
#     eval "$(tests/spark-cluster.sh start)"
#     tests/spark-cluster.sh stop
set -euo pipefail
. "$(dirname "$0")/server-helpers.sh"

daemon() {
  local name=$1 class=$2
  "$SPARK_HOME/bin/spark-class" "org.apache.spark.deploy.$class" --host 127.0.0.1 --webui-port "$(free_port)" \
    "${@:3}" </dev/null &>"$name.log" &
  echo $! >"$name.pid"
}

start() {
  command -v java >/dev/null || install_missing default-jre-headless >&2
  local folder port python
  folder=$(mktemp -d -t rowmill-spark-cluster.XXXXXX) port=$(free_port)
  python=$(python3 -c 'import sys; print(sys.executable)')
  SPARK_HOME=$("$python" -c 'import pyspark; print(pyspark.__path__[0])')
  cd "$folder"
  printf '%s\n' 'spark.master.rest.enabled false' 'spark.driver.host 127.0.0.1' >spark-defaults.conf
  export SPARK_HOME SPARK_CONF_DIR=$folder SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_DIRS=$folder/local
  : >master.log
  daemon master master.Master --port "$port"
  for worker in worker-1 worker-2; do
    daemon $worker worker.Worker --cores 1 --memory 4g --work-dir "$folder/$worker" "spark://127.0.0.1:$port"
  done
  for _ in {1..1200}; do
    if (($(grep -c 'Registering worker' master.log) == 2)); then
      echo "export ROWMILL_TEST_SPARK=spark://127.0.0.1:$port ROWMILL_TEST_SPARK_FOLDER=$folder"
      echo "export SPARK_CONF_DIR=$folder SPARK_LOCAL_IP=127.0.0.1 PYSPARK_PYTHON=$python"
      return
    fi
    sleep 0.1
  done
  cat ./*.log >&2
  kill $(cat ./*.pid)
  return 1
}

stop() {
  local daemons
  daemons=$(cat "${ROWMILL_TEST_SPARK_FOLDER:?}"/*.pid)
  kill $daemons
  for daemon in $daemons; do timeout 20 tail --pid "$daemon" -s 0.1 -f /dev/null || true; done
  rm -r "$ROWMILL_TEST_SPARK_FOLDER"
}

case ${1:-} in
  start | stop) "$1" ;;
  *) echo "usage: $0 start | stop" >&2; exit 2 ;;
esac
