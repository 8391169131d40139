package team

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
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
// close or reach reportEvery, so it reports that call. The verdict thus never rests on timing.
type audit struct {
	calls  [][]call // by member
	agreed uint64   // calls found alike
	heard  int      // the members below this have reported the next call
}

// settle waits until all calls so far are known to be alike on every member.
func (c *Comm) settle(ctx context.Context) {
	c.report()
	c.await(ctx, func() bool { return c.cleared == c.calls })
}

func (c *Comm) report() {
	if len(c.unreported) == 0 || c.err != nil {
		return
	}
	if c.rank == auditor {
		c.hear(c.rank, c.unreported)
	} else {
		c.send(auditor, &letter{tag: tagReport, body: c.unreported})
	}
	c.unreported = c.unreported[:0]
}

// hear records a member's report, and compares the calls that all have now reported.
func (c *Comm) hear(from int, report []byte) {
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
			c.fail(a.verdict())
			return
		}
		for m := range a.calls {
			a.calls[m] = a.calls[m][1:]
		}
		a.heard = 0
		if a.agreed++; a.agreed%reportEvery == 0 || next.kind() == kindClose {
			c.cleared = a.agreed
			for m := auditor + 1; m < c.size; m++ {
				c.send(m, &letter{tag: tagCleared, number: a.agreed})
			}
		}
	}
}

// complete reports whether every member has reported the next call.
func (a *audit) complete() bool {
	for a.heard < len(a.calls) && len(a.calls[a.heard]) > 0 {
		a.heard++
	}
	return a.heard == len(a.calls)
}

// A party is the members that made the same call.
type party struct {
	call    call
	members []int
}

// verdict blames the first member of the smallest party, and names the others too. Between
// parties of one size, it blames one that returned.
func (a *audit) verdict() *MemberError {
	var parties []party
	index := map[call]int{}
	for m, calls := range a.calls {
		i, ok := index[calls[0]]
		if !ok {
			i, index[calls[0]] = len(parties), len(parties)
			parties = append(parties, party{call: calls[0]})
		}
		parties[i].members = append(parties[i].members, m)
	}
	weight := func(p party) int {
		if p.call.kind() == kindClose {
			return 2*len(p.members) - 1
		}
		return 2 * len(p.members)
	}
	slices.SortStableFunc(parties, func(p, q party) int { return weight(q) - weight(p) })
	odd, rest := parties[len(parties)-1], parties[:len(parties)-1]

	reason := odd.call.deed()
	if odd.call.kind() == kindClose {
		reason += " early"
	}
	if len(odd.members) > 1 {
		reason += ", as did " + name(odd.members[1:]) + ","
	}
	var others []string
	for _, p := range rest[:min(len(rest), maxNamed)] {
		others = append(others, name(p.members)+" "+p.call.deed())
	}
	return &MemberError{Member: odd.members[0], Reason: fmt.Sprintf(
		"%s where %s (call %d of the step); every member must make the same calls in the same order",
		reason, strings.Join(others, " and "), a.agreed+1)}
}

// maxNamed bounds the lists in a verdict.
const maxNamed = 8

func name(members []int) string {
	if len(members) == 1 {
		return "member " + strconv.Itoa(members[0])
	}
	var numbers []string
	for _, m := range members[:min(len(members), maxNamed)] {
		numbers = append(numbers, strconv.Itoa(m))
	}
	list := "members " + strings.Join(numbers, ", ")
	if more := len(members) - maxNamed; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return list
}
