"""usage: scenes.py gil|lock VICTIM | resolve | app IP REDIS_IP"""
import socket
import sys
import threading
import time


def name_thread(name):
    with open("/proc/thread-self/comm", "w") as comm:
        comm.write(name)


def say_ready():
    print("ready", file=sys.stderr, flush=True)


def repeat(name, step):
    named = threading.Event()

    def run():
        name_thread(name)
        named.set()
        while True:
            step()

    threading.Thread(target=run).start()
    named.wait()


def gil(victim):
    repeat(victim, lambda: time.sleep(0.001))
    repeat("holder", lambda: sum(range(1_000_000)))
    say_ready()


def lock(victim):
    ledger = threading.Lock()

    def hold_for(seconds):
        with ledger:
            time.sleep(seconds)
        time.sleep(0.005)

    repeat(victim, lambda: hold_for(0))
    repeat("holder", lambda: hold_for(0.1))
    say_ready()


def resolve():
    say_ready()
    while True:
        try:
            socket.getaddrinfo("db.test.", 5432)
        except socket.gaierror:
            pass


def app(ip, redis_ip):
    """Answers each HTTP request once Redis has looked through all its keys."""
    name_thread("app")
    redis = socket.create_connection((redis_ip, 6379))
    listener = socket.create_server((ip, 8000))
    say_ready()
    while True:
        client, _ = listener.accept()
        with client:
            client.recv(4096)
            redis.sendall(b"KEYS session:*\r\n")
            redis.recv(4096)
            client.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nok\n")


{"gil": gil, "lock": lock, "resolve": resolve, "app": app}[sys.argv[1]](*sys.argv[2:])
