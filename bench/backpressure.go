package main

import (
	"fmt"
	"time"
)

// blobs describes tasks that sleep, and return so many random bytes with their digest.
func blobs(name string, np, n int, each time.Duration, bytes int) spec {
	s := sweep(name, "blob", np, n, fmt.Sprintf("  micros: %d\n  bytes: %d\n", each.Microseconds(), bytes))
	s.right = "length(data) = bytes AND sha256(data) = digest"
	return s
}

const brake = `
CREATE FUNCTION brake() RETURNS trigger LANGUAGE plpgsql AS
	$$ BEGIN PERFORM pg_sleep(%g * (SELECT count(*) FROM fresh)); RETURN NULL; END $$;
CREATE TRIGGER brake AFTER INSERT ON slowstore REFERENCING NEW TABLE AS fresh FOR EACH STATEMENT EXECUTE FUNCTION brake()`

// slowStore makes more results than the limit on memory, so that a queue with no bound would show.
func slowStore(r *rig) error {
	const workers, each = 15, 2 * time.Millisecond
	n, able := size(r, 10_000), workers/each.Seconds()
	s := blobs("slowstore", workers+1, n, each, 20_000)
	s.config += "queue: 16MiB\n"
	c, err := r.newCampaign(s)
	if err != nil {
		return err
	}
	defer c.drop()
	if err := c.launch(limit(1)); err != nil { // makes the table
		return err
	}
	if err := c.exec(fmt.Sprintf(brake, 10/able)); err != nil {
		return err
	}
	if err := c.complete(watchMemory); err != nil {
		return err
	}
	stored := float64(c.last.Ran) / c.last.Seconds
	if stored > able/10 {
		return fmt.Errorf("the trigger did not slow the store: it took %s", rate(stored))
	}
	var least, most int
	err = c.scan(fmt.Sprintf(`SELECT min(n), max(n) FROM (SELECT count(i) AS n
		FROM generate_series(1, %d) AS worker LEFT JOIN slowstore ON _rank = worker GROUP BY worker) AS counts`, workers), &least, &most)
	if err != nil {
		return err
	}
	share := float64(least) / float64(most)
	r.add(row{work: fmt.Sprintf("%s results of 20 KB, a slow store, `queue: 16MiB`, `-np 16`", count(n)), figure: rate(stored) + ", all stored",
		peer: rate(able) + ": what the workers could do", ratio: times(stored / able)})
	r.add(row{"the same: tasks of the least busy worker", count(least), count(most) + ": the busiest", times(share), "at least 0.8x", met(share >= 0.8)})
	r.addPeak("the same", c.last.peak, 150)
	return nil
}

// wide counts only tasks that began after the first had ended: until then nobody knows that
// the results of all workers would fill the queue ten times.
func wide(r *rig) error {
	const workers = 63
	each, bytes := size(r, 12*time.Second), size(r, 10_000_000)
	var most int
	_, err := r.once(blobs("wide", workers+1, 2*workers, each, bytes), func(c *campaign) error {
		return c.scan(`WITH later AS (SELECT began, ended FROM wide WHERE began >= (SELECT min(ended) FROM wide))
			SELECT max((SELECT count(*) FROM later WHERE began <= one.began AND one.began < ended)) FROM later AS one`, &most)
	})
	if err != nil {
		return err
	}
	r.add(row{fmt.Sprintf("Tasks of %v with results of %g MB, `-np 64`", each, float64(bytes)/1e6), fmt.Sprintf("%d at once", most),
		"63 workers", times(float64(most) / workers), "all 63", met(most == workers)})
	return nil
}
