# shellcheck shell=bash
# What the scripts that start servers have in common.
PATH=$PATH:/usr/sbin

install_missing() {
  local missing=() package apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

# No server wants to run as root.
as_server() {
  if ((EUID == 0)); then setpriv --reuid nobody --regid nogroup --clear-groups "$@"; else "$@"; fi
}

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# An authority of our own, and a certificate from it for `localhost` alone.
make_certificates() {
  local request=(as_server openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30)
  "${request[@]}" -subj '/CN=Rowmill tests' -keyout ca.key -out ca.pem
  "${request[@]}" -subj /CN=localhost -CA ca.pem -CAkey ca.key -keyout server.key -out server.pem \
    -addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE
}
