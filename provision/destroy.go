package provision

import (
	"context"
	"errors"
	"fmt"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/home"
)

// Removal is the plan to uninstall a cluster. Close it after use.
type Removal struct {
	survey
	purge bool
}

// NewRemoval visits the hosts of a spec, and changes nothing. With purge, data
// is to go too, and so is this machine's record of the cluster. The caller decides
// whether to go on without the hosts that are Unreachable.
func NewRemoval(ctx context.Context, spec *api.Spec, purge bool, options Options) (_ *Removal, err error) {
	r := &Removal{survey: survey{options: options}, purge: purge}
	defer func() {
		if err != nil {
			r.Close()
		}
	}()
	if err := r.open(spec.Name); err != nil {
		return nil, err
	}
	if r.cluster == nil {
		return nil, &home.UnknownError{Name: spec.Name, Home: options.Home}
	}
	if err := r.checkWhole(spec); err != nil {
		return nil, err
	}
	r.Unreachable = r.visit(ctx, spec.Hosts)
	return r, forEach(ctx, r.Hosts, func(h *Host) error {
		if h.shell == nil {
			return nil
		}
		installed := h.facts.installation != nil
		if was := r.cluster.Deployment.Spec.Host(h.Name); was != nil && was.Dir != h.facts.dir && r.cluster.Founder != "" {
			return fmt.Errorf("it is installed in %s, but the spec says %s", was.Dir, h.facts.dir)
		}
		if !installed && !h.facts.uploaded {
			if !purge || h.facts.enrolment == nil {
				return nil
			}
			if err := options.Binary.needs.RunsOn(h.facts.platform); err != nil {
				return err
			}
			h.Steps = []Step{Upload}
		}
		if h.Steps = append(h.Steps, Uninstall); purge {
			h.Steps[len(h.Steps)-1] = Purge
		}
		return nil
	})
}

// checkWhole keeps an out-of-date spec from leaving hosts running.
func (r *Removal) checkWhole(spec *api.Spec) error {
	var problems []error
	for _, host := range r.cluster.Deployment.Spec.Hosts {
		if spec.Host(host.Name) == nil && r.cluster.Founder != "" {
			problems = append(problems, fmt.Errorf("host %s is in the cluster but not in the spec", host.Name))
		}
	}
	return errors.Join(problems...)
}

// Apply ends every process of the cluster and removes its binaries.
func (r *Removal) Apply(ctx context.Context, progress Progress) error {
	err := r.work(ctx, progress, func(h *Host, step Step) error {
		if step == Upload {
			return h.upload(ctx, r.options.Binary, progress)
		}
		binary := h.dir().Binary()
		if h.facts.installation == nil {
			binary = h.dir().Version(r.options.Binary.SHA256)
		}
		req := &api.RemoveRequest{ClusterId: r.cluster.Deployment.ClusterId, Purge: r.purge}
		resp := &api.RemoveResponse{}
		err := call(ctx, h.shell, req, resp, binary, "remove", h.facts.dir)
		h.NotPurged = resp.NotFound
		return err
	})
	if err != nil {
		return err
	}
	if r.purge {
		return r.cluster.Forget()
	}
	r.cluster.Stopped = true
	return r.cluster.Save()
}
