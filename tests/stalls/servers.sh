# shellcheck shell=bash disable=SC2034,SC2154 # run and the scenes share these variables
# Real programs, each on its usual port of the scene's own network.

readonly postgres_programs=/usr/lib/postgresql/15/bin
readonly python=(/usr/bin/python3 -I -S "$stalls/programs/scenes.py")
readonly java=(java -XX:-UsePerfData -Xmx256m -cp "$build/tests/workloads")
export PGHOST=127.0.0.1 PGPORT=5432 PGUSER=postgres PGDATABASE=postgres

# start_postgres FOLDER: with a table `accounts` of one row. Sets `postmaster`.
start_postgres() {
  local as_nobody=(setpriv --reuid nobody --regid nogroup --clear-groups)
  chmod 755 "$folder"
  install -d -o nobody "$1/data"
  # It leaves files there when it is killed.
  mount -t tmpfs tmpfs /dev/shm
  quietly "${as_nobody[@]}" "$postgres_programs/initdb" --no-sync --no-locale --auth trust --username postgres "$1/data"
  tell data "$1/data"
  start postgres "${as_nobody[@]}" "$postgres_programs/postgres" -D "$1/data" -h 127.0.0.1 -k ''
  postmaster=$pid
  await "PostgreSQL was ready" said postgres "ready to accept"
  sql "CREATE TABLE accounts AS SELECT 1 AS id, 0 AS balance"
}

sql() { "$postgres_programs/psql" -X -q -A -t -c "$1"; }

# has_sessions NAME COUNT CONDITION: sets `backends` to their pids, with commas between.
has_sessions() {
  backends=$(sql "SELECT string_agg(pid::text, ',') FROM pg_stat_activity WHERE application_name = '$1' AND $3
                  HAVING count(*) = $2")
  [[ -n $backends ]]
}

# start_sessions NAME COUNT CONDITION SCRIPT [PGBENCH_ARGS...]: they repeat it. Waits until all meet the condition.
start_sessions() {
  echo "$4" >"$1.sql"
  start "$1" env PGAPPNAME="$1" "$postgres_programs/pgbench" -n -T 900 -c "$2" -f "$1.sql" "${@:5}"
  await "the sessions of $1" has_sessions "$1" "$2" "query <> '' AND $3"
}

# start_redis IP [WRAPPER...]
start_redis() {
  start redis "${@:2}" redis-server --bind "$1" --protected-mode no --save '' --enable-debug-command yes
  await "Redis was ready" said redis "Ready to accept"
}

has_children() { [[ -n $(<"/proc/$1/task/$1/children") ]]; }

# start_nginx DIRECTIVE: a master and a worker, on 127.0.0.1:8080. Sets `nginx` to the master's pid.
start_nginx() {
  chmod 755 "$folder"
  cat >nginx.conf <<CONFIGURATION
daemon off;
pid nginx.pid;
events {}
http {
  access_log access.log;
  client_body_temp_path body;
  proxy_temp_path proxy;
  fastcgi_temp_path fastcgi;
  uwsgi_temp_path uwsgi;
  scgi_temp_path scgi;
  server {
    listen 127.0.0.1:8080;
    location / { $1; }
  }
}
CONFIGURATION
  start nginx nginx -p "$folder" -c nginx.conf -e stderr
  await "nginx had a worker" has_children "$pid"
  nginx=$pid
}

has_lines() { (($(grep -c -x "$2" "$1.log") >= $3)); }

# browse PER_SECOND: asks 127.0.0.1:8080 at most that often, and returns once it has had some answers.
browse() {
  start client curl -q --silent --noproxy '*' --rate "$1/s" --write-out '%{stderr}%{http_code}\n' \
    'http://127.0.0.1:8080/?[1-1000000]'
  await "the first answers" has_lines client 200 3
}
