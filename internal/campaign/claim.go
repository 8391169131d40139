package campaign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/file"
	"github.com/farmrun/farmrun/internal/store"
)

// A claim says that a store's rows name the files in the campaign's out folder, whose path does
// not depend on the store. Each store has its own file, which a run writes before it reads the
// others, so two runs that start at once cannot both go on.
type claim struct {
	Store string `json:"store"` // without its password; a file in the config's folder is relative to that
	UUID  string `json:"uuid"`
}

const sqlitePrefix = store.SQLite + ":"

func (p *Plan) claimsDir() string {
	return filepath.Join(StateDir(p.Config), file.SafeName(p.Name)+".claims")
}

func (p *Plan) ownClaim(uuid string) (c claim, path string) {
	c = claim{config.RedactStore(p.Store), uuid}
	if inside, ok := strings.CutPrefix(c.Store, sqlitePrefix+p.Dir+string(filepath.Separator)); ok {
		c.Store = sqlitePrefix + inside
	}
	return c, filepath.Join(p.claimsDir(), fmt.Sprintf("%016x.json", xxh3.HashString(c.Store)))
}

func (p *Plan) hasClaim() bool {
	_, path := p.ownClaim("")
	_, err := os.Stat(path)
	return err == nil
}

// claimOut takes the out folder for the campaign with this UUID, which the caller owns.
func (p *Plan) claimOut(ctx context.Context, uuid string) error {
	own, path := p.ownClaim(uuid)
	write := func(w io.Writer) error { return json.NewEncoder(w).Encode(own) }
	if err := errors.Join(os.MkdirAll(p.claimsDir(), 0o777), file.Replace(path, write)); err != nil {
		return fmt.Errorf("cannot note which store {_out} belongs to: %w; the config's folder must be writable", err)
	}
	lapsed, err := p.otherClaims(ctx, uuid)
	if err != nil {
		lapsed = []string{path}
	}
	for _, path := range lapsed {
		_ = os.Remove(path) // one that stays is only looked at again
	}
	return err
}

// CheckOut refuses an out folder whose files another store's rows name. The uuid is the stored
// campaign's, if there is one.
func (p *Plan) CheckOut(ctx context.Context, uuid string) error {
	if !p.HasFolders {
		return nil
	}
	_, err := p.otherClaims(ctx, uuid)
	return err
}

// otherClaims returns the files of the other stores' claims if all have lapsed, and else a refusal.
func (p *Plan) otherClaims(ctx context.Context, uuid string) (lapsed []string, err error) {
	_, own := p.ownClaim(uuid)
	entries, _ := os.ReadDir(p.claimsDir()) // there is none before the first run
	for _, entry := range entries {
		path := filepath.Join(p.claimsDir(), entry.Name())
		if path == own || filepath.Ext(path) != ".json" {
			continue
		}
		var other claim
		data, err := os.ReadFile(path)
		if err != nil || json.Unmarshal(data, &other) != nil {
			continue
		}
		if other.UUID != uuid { // else the store was moved, or has another address
			if err := p.checkLapsed(ctx, other); err != nil {
				return nil, fmt.Errorf("%s: %w\nGive this campaign another `name`, or use that store. If its files may be overwritten, remove %s",
					p.Place("name"), err, p.Show(path))
			}
		}
		lapsed = append(lapsed, path)
	}
	return lapsed, nil
}

func (p *Plan) checkLapsed(ctx context.Context, other claim) error {
	layout := Folders(p.Config, other.UUID)
	out, address := layout.Root(), other.Store
	if path, ok := strings.CutPrefix(address, sqlitePrefix); ok && !filepath.IsAbs(path) {
		address = sqlitePrefix + filepath.Join(p.Dir, path)
	}
	running, results, err := inspect(ctx, address, p.Name, other.UUID)
	entries, _ := os.ReadDir(out)
	switch {
	case !running && (len(entries) == 0 || errors.Is(err, store.ErrNoCampaign) || err == nil && results == 0):
		return nil
	case err != nil:
		return fmt.Errorf("%s was written for the store %s, which cannot be asked whether it still needs the files: %w", p.Show(out), other.Store, err)
	}
	return fmt.Errorf("%s holds the files of campaign %q in another store, %s, and this run would overwrite them", p.Show(out), p.Name, other.Store)
}

// inspect returns store.ErrNoCampaign unless the campaign at the address has this UUID.
func inspect(ctx context.Context, address, name, uuid string) (running bool, results int64, err error) {
	st, err := store.Open(ctx, address, name)
	if err != nil {
		return false, 0, err
	}
	defer st.Close()
	c, err := st.Campaign(ctx)
	if err != nil {
		return false, 0, err
	}
	if c.UUID != uuid {
		return false, 0, store.ErrNoCampaign
	}
	counts, err := st.Count(ctx)
	return c.Running != nil, counts.Done + counts.Outside, err
}
