package install

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"slices"

	"github.com/howdah-project/howdah/agent"
	"github.com/howdah-project/howdah/agent/internal/account"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/hostdir"
	"github.com/howdah-project/howdah/internal/pki"
)

const enrolmentFormat = 1

// Inspect says what is installed and running in dir. It changes nothing.
func Inspect(dir hostdir.Dir) *api.Installation {
	found := &api.Installation{Running: agent.Running(dir)}
	if p, running := agent.Find(dir); running {
		found.AgentBinary, found.Running = p.Binary, append(found.Running, api.Agent)
	}
	for _, role := range api.BuiltinRoles() {
		if certified(dir, role) {
			found.Certified = append(found.Certified, role)
		}
	}
	if orders, err := agent.ReadOrders(dir); err == nil && orders.Provisional {
		found.ProvisionalOrders = orders
	}
	return found
}

func certified(dir hostdir.Dir, role string) bool {
	_, err := pki.Load(dir.Keys(), role)
	return err == nil
}

// Prepare enrols the host, makes its accounts and folders, and makes a key for
// each of the built-in roles that has no certificate.
func Prepare(req *api.PrepareRequest) (*api.RoleKeys, error) {
	config := req.FirstOrders.GetAgent()
	host := config.GetHost()
	dir := hostdir.Dir(host.GetDir())
	probe, err := net.Listen("tcp", net.JoinHostPort(host.GetAddress(), "0"))
	if err != nil {
		return nil, fmt.Errorf("%s is not an address of this host: %w", host.GetAddress(), err)
	}
	probe.Close()
	enrolment, err := enrol(dir, config)
	if err != nil {
		return nil, err
	}
	accounts, err := account.Make(host)
	if err != nil {
		return nil, err
	}
	if err := makeFolders(dir, host, req.Roles, accounts, enrolment); err != nil {
		return nil, err
	}
	response := &api.RoleKeys{}
	for _, role := range req.Roles {
		if certified(dir, role) {
			continue
		}
		request, err := pki.Request(dir.Keys(), role)
		if err == nil && role != api.Agent {
			err = accounts.GiveToDaemons(pki.KeyFile(dir.Keys(), role))
		}
		if err != nil {
			return nil, fmt.Errorf("make the key of the %s: %w", role, err)
		}
		response.Keys = append(response.Keys, &api.RoleKey{Role: role, Pem: request})
	}
	return response, nil
}

// Certify stores the certificates for the keys that Prepare made.
func Certify(dir hostdir.Dir, certificates *api.RoleKeys) error {
	for _, c := range certificates.Keys {
		if _, err := pki.Install(dir.Keys(), c.Role, c.Pem); err != nil {
			return err
		}
	}
	return nil
}

func enrol(dir hostdir.Dir, config *api.DaemonConfig) (*api.Enrolment, error) {
	have, err := readEnrolment(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		have = &api.Enrolment{
			Format: enrolmentFormat, ClusterId: config.ClusterId, ClusterName: config.ClusterName,
			HostId: config.Host.Id, HostName: config.Host.Name,
		}
		return have, disk.WriteMessage(dir.Enrolment(), have, 0o644)
	case err == nil && (have.ClusterId != config.ClusterId || have.HostId != config.Host.Id):
		return nil, fmt.Errorf("%s belongs to host %s of cluster %s", dir, have.HostName, have.ClusterName)
	}
	return have, err
}

func readEnrolment(dir hostdir.Dir) (*api.Enrolment, error) {
	enrolment := &api.Enrolment{}
	if err := disk.ReadMessage(dir.Enrolment(), enrolment); err != nil {
		return nil, err
	}
	if enrolment.Format != enrolmentFormat {
		return nil, fmt.Errorf("%s is in format %d, and this binary knows %d", dir.Enrolment(), enrolment.Format, enrolmentFormat)
	}
	return enrolment, nil
}

func makeFolders(dir hostdir.Dir, host *api.Host, roles []string, accounts account.Accounts, enrolment *api.Enrolment) error {
	// Every account may pass through these. What is secret in them has its own mode.
	for _, path := range []string{dir.Keys(), dir.Run(), dir.Logs(""), dir.State("")} {
		if err := disk.MkdirAll(path, 0o755); err != nil {
			return err
		}
	}
	for _, role := range roles {
		folders, give := []string(nil), accounts.GiveToDaemons
		switch role {
		case api.Agent:
			continue
		case api.DataNode:
			folders = host.DataDirs
		case api.NodeManager:
			folders, give = host.ScratchDirs, accounts.ShareWithJobs
		}
		if err := makePrivate(dir.State(role), accounts.GiveToDaemons); err != nil {
			return err
		}
		for _, folder := range folders {
			// One that was made before and is gone now is on a disk that is
			// not mounted. Making it again would fill the disk below.
			if slices.Contains(enrolment.Folders, folder) {
				continue
			}
			if err := makePrivate(folder, give); err != nil {
				return err
			}
			enrolment.Folders = append(enrolment.Folders, folder)
		}
	}
	return disk.WriteMessage(dir.Enrolment(), enrolment, 0o644)
}

func makePrivate(path string, give func(string) error) error {
	err := disk.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = disk.MkdirAll(path, 0o700)
	}
	if err != nil {
		return err
	}
	return give(path)
}
