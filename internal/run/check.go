package run

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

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
	cfg, binary, err := s.prepare(request, true)
	if err != nil {
		return Refuse(err)
	}
	request.Thorough = !list
	outcome := s.check(cfg, binary, *request)
	if outcome.Code != event.ExitDone {
		s.console.Outcome(outcome)
		return outcome.Code
	}
	if !list {
		fmt.Println(outcome.Message)
	} else if err := listTasks(cfg, os.Stdout); err != nil {
		return Refuse(err)
	}
	return event.ExitDone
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

func checkCampaign(request *Request, program *campaign.Program, listener event.Listener) event.Outcome {
	cfg, err := request.Load()
	if err != nil {
		return event.Refusal(err)
	}
	p, err := campaign.NewPlan(cfg, program)
	if err != nil {
		return event.Refusal(err)
	}
	defer p.Close()
	imports, err := p.CheckPython(context.Background())
	if err == nil {
		err = p.DependOnImports(imports)
	}
	if err != nil {
		return event.Refusal(err)
	}
	if !request.Thorough {
		return event.Outcome{Imports: imports}
	}
	for _, text := range p.Notices {
		listener.Notice(text)
	}
	text := fmt.Sprintf("%s is sound: %s", cfg.Show(cfg.Path), event.Count(p.Sweep.Len(), "task"))
	if p.Driven() {
		text = cfg.Show(cfg.Path) + " is sound: the program's driver makes the tasks"
	}
	stored, err := checkStore(context.Background(), p, listener)
	if err != nil {
		return event.Refusal(err)
	}
	return event.Outcome{Message: text + stored}
}

// checkStore tells whether a run could go on from what is stored, and changes nothing.
func checkStore(ctx context.Context, p *campaign.Plan, listener event.Listener) (string, error) {
	st, err := store.Open(ctx, p.Store, p.Name)
	if err != nil {
		return "", err
	}
	defer st.Close()
	digests := map[string]string{}
	for _, file := range p.Shared {
		digests[file.Name], err = share.Digest(file.Path)
		if err != nil {
			return "", fmt.Errorf("%s: %w", p.Place("shared."+file.Name), err)
		}
	}
	def := campaign.Define(p, event.ProgramDigest(), digests)
	stored, err := st.Campaign(ctx)
	if errors.Is(err, store.ErrNoCampaign) || err == nil && len(stored.Tables) == 0 {
		return "", errors.Join(p.CheckOut(ctx, ""), st.Check(ctx, def, p.Signatures, true))
	} else if err != nil {
		return "", err
	}
	if err := p.CheckOut(ctx, stored.UUID); err != nil {
		return "", err
	}
	counts, err := st.Count(ctx)
	if err != nil {
		return "", err
	}
	results := counts.Done + counts.Outside
	verdict, err := campaign.Compare(ctx, p, st, stored, def, results, campaign.RefuseStale)
	if err != nil {
		return "", err
	}
	for _, text := range verdict.Notices {
		listener.Notice(text)
	}
	return fmt.Sprintf("; %s holds %s", st, event.Count(results, "result")), st.Check(ctx, verdict.Definition, p.Signatures, verdict.Fresh)
}
