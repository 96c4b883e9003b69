package provision

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/change"
	"github.com/howdah-project/howdah/internal/client"
	"github.com/howdah-project/howdah/internal/pki"
	"github.com/howdah-project/howdah/internal/spec"
)

// Plan is the difference between a spec and its hosts. Close it after use.
type Plan struct {
	survey
	// Deployment is the spec, completed with what only the hosts could say.
	Deployment *api.Deployment
	// New is set until the managers have been given a spec.
	New bool
	// Changes are the differences from the live spec.
	Changes []string
	// Steps are what the managers will do. They are known only if Live is set,
	// which it is if the managers answered.
	Steps []*api.Step
	Live  bool
}

// Empty reports whether there is nothing to do.
func (p *Plan) Empty() bool {
	return p.Live && !p.New && len(p.Changes) == 0 && len(p.Steps) == 0 &&
		!slices.ContainsFunc(p.Hosts, func(h *Host) bool { return len(h.Steps) > 0 })
}

// NewPlan visits the hosts and asks the managers. It changes nothing, and its
// error names every host that is not fit.
func NewPlan(ctx context.Context, file *spec.File, options Options) (_ *Plan, err error) {
	p := &Plan{survey: survey{options: options}}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	if err := p.open(file.Spec.Name); err != nil {
		return nil, err
	}
	if p.Unreachable = p.visit(ctx, file.Spec.Hosts); p.Unreachable != nil {
		if ctx.Err() != nil || !p.planRevival() {
			return nil, p.Unreachable
		}
		return p, nil
	}
	base, err := p.base(ctx)
	if err != nil {
		return nil, err
	}
	// Until the managers' group is founded, nothing is fixed.
	var live *api.Spec
	if p.cluster != nil && p.cluster.Founder != "" {
		live = base.Spec
	}
	p.Deployment, p.New = proto.CloneOf(base), base.Revision == 0
	p.Deployment.Spec = file.Keeping(live)
	for i, h := range p.Hosts {
		h.Host = p.Deployment.Spec.Hosts[i]
		p.complete(h)
	}
	if err := errors.Join(change.Check(live, p.Deployment.Spec), p.checkVersion(live)); err != nil {
		return nil, err
	}
	if err := forEach(ctx, p.Hosts, p.preflight); err != nil {
		return nil, err
	}
	for _, h := range p.Hosts {
		h.Steps = p.steps(h)
	}
	if !p.New {
		p.Changes = change.Describe(live, p.Deployment.Spec)
	}
	if !p.Live || p.New {
		return p, nil
	}
	op, err := askManagers(ctx, p, api.ManagerServiceClient.ApplySpec, &api.ApplySpecRequest{Deployment: p.Deployment, DryRun: true})
	p.Steps = op.GetSteps()
	return p, err
}

// planRevival plans to start the agents that are down on the hosts within
// reach, and nothing else. One dead machine must not keep a cluster from
// returning after a power cut. It reports whether there is any such agent.
func (p *Plan) planRevival() (found bool) {
	if p.cluster == nil || p.cluster.Deployment.Revision == 0 {
		return false
	}
	p.Deployment = p.cluster.Deployment
	for _, h := range p.Hosts {
		known := p.Deployment.Spec.Host(h.Name)
		if h.shell == nil || known.GetDir() != h.facts.dir || known.Id != h.facts.enrolment.GetHostId() || h.facts.installation.GetAgentBinary() != "" {
			continue
		}
		h.Host = known
		if h.facts.installation != nil || h.facts.uploaded && known.Binary == p.options.Binary.SHA256 {
			h.Steps, found = []Step{StartAgent}, true
		} else if known.Binary == p.options.Binary.SHA256 {
			h.Steps, found = []Step{Upload, StartAgent}, true
		}
	}
	return found
}

// base returns the live deployment if the managers answer, else the one last
// applied from here, else a new one.
func (p *Plan) base(ctx context.Context) (*api.Deployment, error) {
	if p.cluster == nil {
		me, err := user.Current()
		if err != nil {
			return nil, fmt.Errorf("find the admin's login name: %w", err)
		}
		return &api.Deployment{ClusterId: pki.NewID(), Admin: me.Username, Small: p.options.Dev}, nil
	}
	running := 0
	for _, h := range p.Hosts {
		if slices.Contains(h.facts.installation.GetRunning(), api.Manager) {
			running++
		}
	}
	known := p.cluster.Deployment
	if p.cluster.Founder == "" || running <= len(known.Spec.HostsOf(api.Manager))/2 {
		return known, nil
	}
	p.cluster.Stopped = false
	live, err := askManagers(ctx, p, api.ManagerServiceClient.GetDeployment, &api.GetDeploymentRequest{})
	if p.Live = err == nil; live.GetRevision() > 0 {
		return live, nil
	}
	if known.Revision == 0 { // the first apply was cut short, perhaps before the group was founded
		err = ctx.Err()
	}
	return known, err
}

func askManagers[Req, Resp any](ctx context.Context, p *Plan, method func(api.ManagerServiceClient, context.Context, Req) (Resp, error), req Req) (resp Resp, err error) {
	c, err := client.New(p.cluster)
	if err != nil {
		return resp, err
	}
	defer c.Close()
	return client.Call(ctx, c, 2*client.Patience, method, req)
}

// complete fills in a host's id, binary and folders. A folder from the spec
// may hold other things, so Howdah keeps to a sub-folder of its own.
func (p *Plan) complete(h *Host) {
	h.Id, h.Binary, h.Dir = pki.NewID(), p.options.Binary.SHA256, h.facts.dir
	if h.facts.enrolment != nil {
		h.Id = h.facts.enrolment.HostId
	}
	own := func(folders []string, otherwise string) []string {
		for i, folder := range folders {
			if rest, ok := strings.CutPrefix(folder, "~/"); ok {
				folder = path.Join(h.facts.home, rest)
			}
			if folders[i] = folder; folder != otherwise {
				folders[i] = path.Join(folder, fmt.Sprintf("howdah-%.8s-%s-%s", p.Deployment.ClusterId, h.Name, path.Base(otherwise)))
			}
		}
		if len(folders) == 0 {
			return []string{otherwise}
		}
		return folders
	}
	h.DataDirs, h.ScratchDirs = own(h.DataDirs, h.dir().Data()), own(h.ScratchDirs, h.dir().Scratch())
}

func (p *Plan) checkVersion(live *api.Spec) error {
	for _, host := range live.GetHosts() {
		if host.Binary != p.options.Binary.SHA256 && !p.options.Upgrade && !p.New {
			return fmt.Errorf("the cluster runs the binary %.12s, and this is %.12s: --upgrade changes it, restarting one daemon at a time, and --binary names the other",
				host.Binary, p.options.Binary.SHA256)
		}
	}
	return nil
}

func (p *Plan) preflight(h *Host) error {
	f := h.facts
	for _, other := range p.Hosts {
		if other != h && other.facts.mounts == f.mounts && other.Dir == h.Dir {
			return fmt.Errorf("they are one machine and share %s: give each a dir of its own", h.Dir)
		}
	}
	switch {
	case f.platform.OS != "linux" && !p.options.Dev:
		return fmt.Errorf("hosts must run Linux, not %s", f.platform.OS)
	case f.unwritable != "":
		return fmt.Errorf("the account cannot write to %s: set another dir, or ssh { sudo = true }", f.unwritable)
	case len(f.taken) > 0:
		return fmt.Errorf("%s already holds %s, which Howdah would take over: set dir to a folder of its own", h.Dir, strings.Join(f.taken, ", "))
	}
	if err := p.options.Binary.needs.RunsOn(f.platform); err != nil {
		return err
	}
	return f.checkPorts(h.Host)
}

// certifiable returns the roles on a host that need a certificate.
func certifiable(h *Host) []string {
	return slices.DeleteFunc(append([]string{api.Agent}, h.Roles...), func(role string) bool { return !api.IsBuiltin(role) })
}

func (p *Plan) steps(h *Host) []Step {
	var steps []Step
	found := h.facts.installation
	if !h.facts.uploaded {
		steps = append(steps, Upload)
	}
	lacks := func(have []string) func(string) bool { return func(s string) bool { return !slices.Contains(have, s) } }
	made := h.facts.enrolment.GetFolders()
	if slices.ContainsFunc(certifiable(h), lacks(found.GetCertified())) ||
		h.Has(api.DataNode) && slices.ContainsFunc(h.DataDirs, lacks(made)) ||
		h.Has(api.NodeManager) && slices.ContainsFunc(h.ScratchDirs, lacks(made)) {
		steps = append(steps, Enrol)
	}
	switch orders := found.GetProvisionalOrders(); {
	case found.GetAgentBinary() == "":
		steps = append(steps, StartAgent)
	case found.AgentBinary != h.Binary || orders != nil && !proto.Equal(orders, p.Deployment.FirstOrders(h.Host)):
		steps = append(steps, RestartAgent)
	}
	return steps
}
