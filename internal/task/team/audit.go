package team

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/farmrun/farmrun/internal/event"
)

const (
	// auditor is the member that compares everybody's calls.
	auditor = 0
	// reportEvery is how many calls a member makes before it waits for the auditor to clear
	// them. It bounds the records, and how long a difference can go unseen.
	reportEvery = 1024
)

// An audit holds the calls that were reported and not yet compared. Every member gets as far
// as the first call that differs, as all calls before it can finish; and then it must wait,
// close or reach reportEvery, so it reports that call. Who is blamed thus never depends on timing.
type audit struct {
	calls    [][]call // by member
	agreed   uint64   // calls found alike
	reported int      // the members below this have reported the next call
}

// awaitCleared waits until all calls so far are known to be alike on every member.
func (c *Comm) awaitCleared(ctx context.Context) {
	c.report()
	c.await(ctx, func() bool { return c.cleared == c.calls })
}

func (c *Comm) report() {
	if len(c.unreported) == 0 || c.err != nil {
		return
	}
	if c.rank == auditor {
		c.recordReport(c.rank, c.unreported)
	} else {
		c.send(auditor, &message{tag: tagReport, body: c.unreported})
	}
	c.unreported = c.unreported[:0]
}

// recordReport records a member's report, and compares the calls that all have now reported.
func (c *Comm) recordReport(from int, report []byte) {
	a := c.audit
	if len(a.calls[from])+len(report)/4 > reportEvery {
		c.blame(from, "reported more than %d calls that were not cleared", reportEvery)
		return
	}
	for ; len(report) > 0; report = report[4:] {
		a.calls[from] = append(a.calls[from], call(order.Uint32(report)))
	}
	for a.complete() {
		next := a.calls[0][0]
		if slices.ContainsFunc(a.calls, func(calls []call) bool { return calls[0] != next }) {
			c.fail(a.mismatch())
			return
		}
		for m := range a.calls {
			a.calls[m] = a.calls[m][1:]
		}
		a.reported = 0
		a.agreed++
		if a.agreed%reportEvery == 0 || next.kind() == kindClose {
			c.cleared = a.agreed
			for m := auditor + 1; m < c.size; m++ {
				c.send(m, &message{tag: tagCleared, number: a.agreed})
			}
		}
	}
}

// complete reports whether every member has reported the next call.
func (a *audit) complete() bool {
	for a.reported < len(a.calls) && len(a.calls[a.reported]) > 0 {
		a.reported++
	}
	return a.reported == len(a.calls)
}

// A group is the members that made the same call.
type group struct {
	call    call
	members []int
}

// mismatch blames the first member of the smallest group, and names the others too. Between
// groups of one size, it blames one that returned.
func (a *audit) mismatch() *MemberError {
	var groups []group
	index := map[call]int{}
	for m, calls := range a.calls {
		i, ok := index[calls[0]]
		if !ok {
			i = len(groups)
			index[calls[0]] = i
			groups = append(groups, group{call: calls[0]})
		}
		groups[i].members = append(groups[i].members, m)
	}
	weight := func(p group) int {
		if p.call.kind() == kindClose {
			return 2*len(p.members) - 1
		}
		return 2 * len(p.members)
	}
	slices.SortStableFunc(groups, func(p, q group) int { return weight(q) - weight(p) })
	smallest, rest := groups[len(groups)-1], groups[:len(groups)-1]

	reason := smallest.call.describe()
	if smallest.call.kind() == kindClose {
		reason += " early"
	}
	if len(smallest.members) > 1 {
		reason += ", as did " + listMembers(smallest.members[1:]) + ","
	}
	var others []string
	for _, p := range rest[:min(len(rest), maxNamed)] {
		others = append(others, listMembers(p.members)+" "+p.call.describe())
	}
	return &MemberError{Member: smallest.members[0], Reason: fmt.Sprintf(
		"%s where %s (call %d of the step); every member must make the same calls in the same order",
		reason, strings.Join(others, " and "), a.agreed+1)}
}

// maxNamed bounds the lists in the error of a mismatch.
const maxNamed = 8

func listMembers(members []int) string {
	if len(members) == 1 {
		return "member " + strconv.Itoa(members[0])
	}
	return "members " + event.List(members, maxNamed, strconv.Itoa)
}
