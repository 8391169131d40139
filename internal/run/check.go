package run

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/sweep"
	"github.com/farmrun/farmrun/internal/task/share"
	"github.com/farmrun/farmrun/internal/value"
)

// Check is `farmrun check`, and returns the exit code.
func Check(request *Request, list bool) int {
	s := newSupervisor(false)
	request.Thorough = !list
	cfg, err := request.Load()
	if err == nil && list {
		cfg, err = request.LoadStage()
	}
	if err != nil {
		return Refuse(err)
	}
	q, err := s.checkAll(cfg.Top(), *request, true)
	if err != nil {
		s.console.Outcome(event.Refusal(err))
		return event.ExitRefused
	}
	if !list {
		for _, o := range q.checked {
			fmt.Println(o.Message)
		}
	} else if err := listTasks(cfg, os.Stdout); err != nil {
		return Refuse(err)
	}
	return event.ExitDone
}

// A onceListener drops repeated notices: those of the top level come with every stage.
type onceListener struct {
	event.Listener
	seen []string
}

func (l *onceListener) Notice(text string) {
	if !slices.Contains(l.seen, text) {
		l.seen = append(l.seen, text)
		l.Listener.Notice(text)
	}
}

func listTasks(cfg *config.Config, to io.Writer) error {
	s, err := sweep.New(cfg)
	if err != nil {
		return err
	}
	defer s.Close()
	out, cursor, columns := bufio.NewWriter(to), s.Cursor(), s.Columns()
	for position := range s.Len() {
		values, _, err := cursor.At(position)
		if err != nil {
			return err
		}
		line := append(out.AvailableBuffer(), '{')
		for i, v := range values {
			if i > 0 {
				line = append(line, ',')
			}
			line = v.AppendTaskJSON(append(value.QuoteJSON(line, []byte(columns[i].Name)), ':'), columns[i].Type)
		}
		if _, err := out.Write(append(line, '}', '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}

// supervisedCheck checks inside the program, which alone knows its functions and sinks.
func supervisedCheck(program *campaign.Program) int {
	request, _, err := receiveRequest()
	if err != nil {
		return Refuse(err)
	}
	reportOutcome(checkCampaign(request, program, reporter{}))
	return 0
}

// checkCampaign also looks at the store for a stage, whose run may be hours away.
func checkCampaign(request *Request, program *campaign.Program, listener event.Listener) event.Outcome {
	p, err := request.plan(program)
	if err != nil {
		return event.Refusal(err)
	}
	defer p.Close()
	o := event.Outcome{Imports: request.Imports, Summary: event.Summary{Total: p.Sweep.Len()}, Limited: p.Sweep.Len() > 0}
	if !request.Thorough && p.Stage == "" {
		return o
	}
	for _, text := range p.Notices {
		listener.Notice(text)
	}
	o.Message = fmt.Sprintf("%s is sound: %s", p.Operands(), event.Count(o.Total, "task"))
	if p.Driven() {
		o.Message = p.Operands() + " is sound: the program's driver makes the tasks"
	} else {
		o.Results = p.Results()
	}
	err = checkStore(context.Background(), request, p, listener, &o)
	if err != nil && (!request.Join || request.Thorough || !errors.Is(err, store.ErrAway)) { // a joined run may wait for it
		return event.Refusal(err)
	}
	return o
}

// checkStore tells whether a run could go on from what is stored, and adds to o what that is. It changes no row.
func checkStore(ctx context.Context, request *Request, p *campaign.Plan, listener event.Listener, o *event.Outcome) error {
	st, err := store.Open(ctx, p.Store, p.Name)
	if err != nil {
		return err
	}
	defer st.Close()
	digests := map[string]string{}
	for _, file := range p.Shared {
		digests[file.Name], err = share.Digest(file.Path)
		if err != nil {
			return fmt.Errorf("%s: %w", p.Place("shared."+file.Name), err)
		}
	}
	def := campaign.Define(p, event.ProgramDigest(), digests)
	o.Digest = p.Digest(def)
	stored, err := st.Campaign(ctx)
	if errors.Is(err, store.ErrNoCampaign) || err == nil && len(stored.Tables) == 0 {
		return errors.Join(p.CheckOut(ctx, ""), st.Check(ctx, def, p.Signatures, true))
	} else if err != nil {
		return err
	}
	if stored.Running != nil && stored.Running.Joined && request.Join {
		o.Live = stored.Running.Program
		if stored.Running.Opening { // the run will tell
			return nil
		}
		return p.CheckLive(ctx, st, stored, def)
	}
	if stored.Running != nil && !request.Thorough && !request.Join {
		owner, err := st.Own(ctx, nil) // which waits for a run that has just been killed
		if err != nil {
			return err
		}
		_ = owner.Release(ctx, "") // closing the store does so too
	}
	if err := p.CheckOut(ctx, stored.UUID); err != nil {
		return err
	}
	counts, err := campaign.Under(st, p.Config, p.Sweep).Count(ctx)
	if err != nil {
		return err
	}
	results := counts.Done + counts.Outside
	verdict, err := campaign.Compare(ctx, p, st, stored, def, results, request.choice())
	if err != nil {
		return request.adviseOnStale(err, p)
	}
	o.Message += fmt.Sprintf("; %s holds %s", st, event.Count(results, "result"))
	o.Done, o.Failed = counts.Done, counts.Failed
	o.Limited = o.Left() > 0 || request.RetryFailed && o.Failed > 0
	if o.Results == nil && !o.Limited && results > 0 && verdict.Stale == nil && !p.Driven() { // no task is left to add a column
		o.Results = []string{}
		for _, column := range stored.Tables[0].Columns {
			if !column.Param {
				o.Results = append(o.Results, column.Name)
			}
		}
	}
	if !request.Thorough {
		verdict.Notices = nil // the run gives them
	}
	for _, text := range verdict.Notices {
		listener.Notice(text)
	}
	if verdict.Stale != nil { // the tables are not yet as they will be
		return nil
	}
	return st.Check(ctx, verdict.Definition, p.Signatures, verdict.Fresh)
}
