#!/usr/bin/env bash
# Starts and stops the database servers that the tests and the benchmark use, on loopback and in a
# temporary folder. It installs what is missing from Debian's packages.
#
#     eval "$(tests/servers.sh start)"    # both, or name `postgres` or `mariadb`
#     tests/servers.sh crash              # kills them, and starts them again on the same data
#     tests/servers.sh stop
set -euo pipefail

readonly PACKAGES=(postgresql mariadb-server unixodbc odbc-postgresql openssl sqlite3)
readonly PASSWORD='mill-s3cret'
. "$(dirname "$0")/server-helpers.sh"

pg() {
  as_server "$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)/$1" "${@:2}"
}

create_postgres() {
  echo "$PASSWORD" >password
  pg initdb --no-sync -D postgres -U rowmill -E UTF8 --locale C -A scram-sha-256 --pwfile password
  cat >>postgres/postgresql.conf <<END
listen_addresses = '127.0.0.1'
port = $(<postgres.port)
unix_socket_directories = ''
ssl = on
ssl_cert_file = '$PWD/server.pem'
ssl_key_file = '$PWD/server.key'
fsync = off
max_wal_size = 4GB
END
}

run_postgres() {
  pg pg_ctl -D postgres -l postgres.log -w start
}

kill_postgres() {
  pg pg_ctl -D postgres -m immediate -w stop
}

create_mariadb() {
  as_server mariadb-install-db --no-defaults --datadir="$PWD/mariadb" --skip-test-db --innodb-log-file-size=32M
  echo "CREATE USER IF NOT EXISTS rowmill@'127.0.0.1' IDENTIFIED BY '$PASSWORD';
GRANT ALL ON *.* TO rowmill@'127.0.0.1';" >mariadb.sql
}

# Its SQL mode is the lax one, in which the server cuts values unless the client objects.
run_mariadb() {
  as_server mariadbd --no-defaults --datadir="$PWD/mariadb" --socket="$PWD/mariadb.socket" \
    --pid-file="$PWD/mariadb.pid" --bind-address=127.0.0.1 --port="$(<mariadb.port)" --skip-name-resolve \
    --init-file="$PWD/mariadb.sql" --ssl-cert="$PWD/server.pem" --ssl-key="$PWD/server.key" \
    --character-set-server=utf8mb4 --sql-mode= --innodb-log-file-size=32M </dev/null &>mariadb.log &
  for _ in {1..600}; do
    MYSQL_PWD=$PASSWORD mariadb --no-defaults -h 127.0.0.1 -P "$(<mariadb.port)" -u rowmill -e '' 2>/dev/null && return
    sleep 0.1
  done
  cat mariadb.log
  return 1
}

kill_mariadb() {
  local server
  server=$(<mariadb.pid)
  kill -KILL "$server"
  while (: <>"/dev/tcp/127.0.0.1/$(<mariadb.port)") 2>/dev/null; do sleep 0.1; done
}

# Runs `$1_NAME` for each server in the current folder.
each_server() {
  for file in *.port; do "$1_${file%.port}"; done
}

start() {
  install_missing "${PACKAGES[@]}" >&2
  local folder servers=("$@")
  (($#)) || servers=(postgres mariadb)
  folder=$(mktemp -d -t rowmill-servers.XXXXXX)
  cd "$folder"
  ((EUID != 0)) || chown nobody .
  for server in "${servers[@]}"; do free_port >"$server.port"; done
  trap 'cat setup.log >&2; each_server kill &>/dev/null' EXIT
  (make_certificates; each_server create; each_server run) &>setup.log
  trap - EXIT
  echo "export ROWMILL_TEST_SERVERS=$folder ROWMILL_TEST_PASSWORD=$PASSWORD"
  for server in "${servers[@]}"; do echo "export ROWMILL_TEST_${server^^}_PORT=$(<"$server.port")"; done
}

case ${1:-} in
  start) start "${@:2}" ;;
  crash) cd "${ROWMILL_TEST_SERVERS:?}"; { each_server kill; each_server run; } >/dev/null ;;
  stop) cd "${ROWMILL_TEST_SERVERS:?}"; each_server kill >/dev/null; rm -r "$ROWMILL_TEST_SERVERS" ;;
  *) echo "usage: $0 start [postgres] [mariadb] | crash | stop" >&2; exit 2 ;;
esac
