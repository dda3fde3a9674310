"""usage: scenes.py gil|lock VICTIM | resolve | app IP REDIS_IP | crowded_loop | spare_sockets"""
import select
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


def crowded_loop():
    """An event loop whose one request at a time hides among 600 idle connections, and is often interrupted by a timer."""
    listener = socket.create_server(("127.0.0.1", 7002))
    loop = select.epoll()
    idle = [(socket.create_connection(("127.0.0.1", 7002)), listener.accept()[0]) for _ in range(300)]
    for ends in idle:
        for end in ends:
            loop.register(end, select.EPOLLIN)
    backend = socket.create_connection(("127.0.0.1", 7001))
    loop.register(backend, select.EPOLLIN)
    say_ready()
    while True:
        backend.send(b"\n")
        while not loop.poll(0.003):
            pass
        backend.recv(4096)


def spare_sockets():
    """An idle event loop with sockets that a glance takes for unanswered: a resolver's, a log's, and a closed one."""
    dns = socket.socket(type=socket.SOCK_DGRAM)
    dns.bind(("127.0.0.1", 53))
    resolver = socket.socket(type=socket.SOCK_DGRAM)
    resolver.connect(("127.0.0.1", 53))
    resolver.send(b"?")
    dns.sendto(*dns.recvfrom(1))
    resolver.recv(1)

    collector = socket.create_server(("127.0.0.1", 7002))
    log = socket.create_connection(("127.0.0.1", 7002))
    log.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    collected = collector.accept()[0]
    for _ in range(8):
        log.send(b"line")
        collected.recv(4)

    server = socket.create_server("pool", family=socket.AF_UNIX)
    pooled = socket.socket(socket.AF_UNIX)
    pooled.connect("pool")
    server.accept()[0].close()

    loop = select.epoll()
    for each in (resolver, log, pooled):
        loop.register(each, select.EPOLLIN | select.EPOLLOUT | select.EPOLLET)
    say_ready()
    while True:
        loop.poll()


globals()[sys.argv[1]](*sys.argv[2:])
