#!/usr/bin/env bash
# Starts and stops the database servers that the tests and the benchmark use, on loopback and in a
# temporary folder. It installs what is missing from Debian's packages, and MySQL from conda-forge with
# micromamba. Without micromamba it leaves MySQL out, and says so.
#
#     eval "$(tests/servers.sh start)"    # all, or name `postgres`, `pgbouncer`, `mariadb` or `mysql`
#     tests/servers.sh crash              # kills them, and starts them again on the same data
#     tests/servers.sh stop
#
# PgBouncer stands in front of PostgreSQL. MARIADB_OPTIONS holds further options for MariaDB.
set -euo pipefail

readonly JARS=(libderby-java libh2-java libhsqldb-java libmariadb-java libpostgresql-jdbc-java
  libandroid-json-org-java libcommons-codec-java libjsoup-java libsaxonhe-java)
readonly PACKAGES=(default-jdk-headless "${JARS[@]}" postgresql pgbouncer mariadb-server unixodbc odbc-postgresql odbc-mariadb locales openssl sqlite3)
readonly PASSWORD='mill-s3cret'
MYSQL=$(realpath "$(dirname "$0")/..")/target/mysql
readonly MYSQL
. "$(dirname "$0")/server-helpers.sh"

# answers SERVER COMMAND...: waits until the command succeeds.
answers() {
  for _ in {1..600}; do
    "${@:2}" &>/dev/null && return
    sleep 0.1
  done
  cat "$1.log"
  return 1
}

# kill_by_pid SERVER: kills it, and waits until its port is free.
kill_by_pid() {
  kill -KILL "$(<"$1.pid")"
  while (: <>"/dev/tcp/127.0.0.1/$(<"$1.port")") 2>/dev/null; do sleep 0.1; done
  rm -f "$1.pid" "$1.socket.lock"
}

# The user `certified` logs in with this, which is of version 1 where OpenSSL still makes those.
make_client_certificate() {
  as_server openssl req -new -newkey rsa:2048 -nodes -subj /CN=certified -keyout client.key -out client.csr
  as_server openssl x509 -req -in client.csr -CA ca.pem -CAkey ca.key -set_serial 7 -days 30 -out client.pem
}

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
ssl_ca_file = '$PWD/ca.pem'
fsync = off
max_wal_size = 4GB
max_connections = 200
END
  local rules
  rules=$(<postgres/pg_hba.conf)
  printf '%s\n' 'hostssl all certified 127.0.0.1/32 cert' "$rules" >postgres/pg_hba.conf
  mkdir -m 755 locales
  localedef -i de_DE -f UTF-8 locales/de_DE.UTF-8
}

run_postgres() {
  LOCPATH=$PWD/locales pg pg_ctl -D postgres -l postgres.log -w start
}

kill_postgres() {
  pg pg_ctl -D postgres -m immediate -w stop
}

# It hands each transaction to another session in turn. Its certificate is what `openssl req -x509` makes by default.
create_pgbouncer() {
  as_server openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout self-signed.key -out self-signed.pem
  echo "\"rowmill\" \"$PASSWORD\"" >pgbouncer.users
  cat >pgbouncer.ini <<END
[databases]
* = host=127.0.0.1 port=$(<postgres.port)
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $(<pgbouncer.port)
unix_socket_dir =
pidfile = pgbouncer.pid
auth_type = scram-sha-256
auth_file = pgbouncer.users
pool_mode = transaction
server_round_robin = 1
server_idle_timeout = 10
client_tls_sslmode = allow
client_tls_cert_file = self-signed.pem
client_tls_key_file = self-signed.key
END
}

run_pgbouncer() {
  as_server pgbouncer pgbouncer.ini </dev/null &>pgbouncer.log &
  answers pgbouncer grep 'process up' pgbouncer.log
}

kill_pgbouncer() { kill_by_pid pgbouncer; }

mysql_users() {
  echo "CREATE USER IF NOT EXISTS rowmill@'127.0.0.1' IDENTIFIED BY '$PASSWORD';
GRANT ALL ON *.* TO rowmill@'127.0.0.1';
CREATE USER IF NOT EXISTS certified@'127.0.0.1' REQUIRE X509;
GRANT SELECT ON *.* TO certified@'127.0.0.1';"
}

# run_mysql_like SERVER PROGRAM OPTION...: its SQL mode is the lax one, in which it cuts values unless the client objects.
run_mysql_like() {
  "$2" --no-defaults --datadir="$PWD/$1" --socket="$PWD/$1.socket" --pid-file="$PWD/$1.pid" \
    --bind-address=127.0.0.1 --port="$(<"$1.port")" --skip-name-resolve --init-file="$PWD/$1.sql" \
    --character-set-server=utf8mb4 --sql-mode= "${@:3}" </dev/null &>"$1.log" &
  MYSQL_PWD=$PASSWORD answers "$1" mariadb --no-defaults -h 127.0.0.1 -P "$(<"$1.port")" -u rowmill -e ''
}

create_mariadb() {
  as_server mariadb-install-db --no-defaults --datadir="$PWD/mariadb" --skip-test-db --innodb-log-file-size=32M
  mysql_users >mariadb.sql
}

run_mariadb() {
  local further as_nobody=()
  ((EUID != 0)) || as_nobody=(--user=nobody)
  read -ra further <<<"${MARIADB_OPTIONS:-}"
  run_mysql_like mariadb mariadbd "${as_nobody[@]}" --ssl-cert="$PWD/server.pem" --ssl-key="$PWD/server.key" --ssl-ca="$PWD/ca.pem" \
    --innodb-log-file-size=32M "${further[@]}"
}

kill_mariadb() { kill_by_pid mariadb; }

install_mysql() {
  [[ -x $MYSQL/bin/mysqld ]] && return
  command -v micromamba && micromamba create --quiet --yes --prefix "$MYSQL" -c conda-forge 'mysql-server=9'
}

# It generates its own certificates, in its data folder. It keeps our user, since `nobody` may not reach the checkout.
create_mysql() {
  "$MYSQL/bin/mysqld" --no-defaults --user="$(id -un)" --initialize-insecure --datadir="$PWD/mysql"
  mysql_users >mysql.sql
}

run_mysql() {
  run_mysql_like mysql "$MYSQL/bin/mysqld" --user="$(id -un)" --skip-mysqlx --skip-log-bin --innodb-flush-log-at-trx-commit=0
}

kill_mysql() { kill_by_pid mysql; }

# Runs `$1_NAME` for each server in the current folder.
each_server() {
  for file in *.port; do "$1_${file%.port}"; done
}

start() {
  install_missing "${PACKAGES[@]}" >&2
  local folder servers=("$@")
  if ((!$#)); then
    servers=(postgres pgbouncer mariadb mysql)
    install_mysql >&2 || {
      echo 'MySQL could not be installed with micromamba. Its cases are skipped, and only MariaDB is tried.' >&2
      unset 'servers[-1]'
    }
  elif [[ " $* " == *' mysql '* ]]; then
    install_mysql >&2
  fi
  folder=$(mktemp -d -t rowmill-servers.XXXXXX)
  cd "$folder"
  ((EUID != 0)) || chown nobody .
  for server in "${servers[@]}"; do free_port >"$server.port"; done
  trap 'cat setup.log >&2; each_server kill &>/dev/null' EXIT
  (make_certificates; make_client_certificate; each_server create; each_server run) &>setup.log
  trap - EXIT
  echo "export ROWMILL_TEST_SERVERS=$folder ROWMILL_TEST_PASSWORD=$PASSWORD"
  for server in "${servers[@]}"; do echo "export ROWMILL_TEST_${server^^}_PORT=$(<"$server.port")"; done
}

case ${1:-} in
  start) start "${@:2}" ;;
  crash) cd "${ROWMILL_TEST_SERVERS:?}"; { each_server kill; each_server run; } >/dev/null ;;
  stop) cd "${ROWMILL_TEST_SERVERS:?}"; each_server kill >/dev/null; rm -r "$ROWMILL_TEST_SERVERS" ;;
  *) echo "usage: $0 start [postgres [pgbouncer]] [mariadb] [mysql] | crash | stop" >&2; exit 2 ;;
esac
