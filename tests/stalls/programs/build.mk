# A download that times out, then a lock, then a compiler. The other jobs end long before those.
all: program manual notices

fetched:
	-curl -q --silent --noproxy '*' --max-time 4 http://127.0.0.1:8081/deps.tar
	touch $@

cached: fetched
	flock cache.lock touch $@

program: cached
	$(ACTOR) compiler spin-and-count 200

manual notices:
	sleep 1
