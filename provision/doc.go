// Package provision installs a cluster on its hosts and removes it again.
//
// It first gathers facts from every host, and changes nothing while any of them
// is unreachable or unfit. The spec and the facts give a Plan, which is shown
// and then applied, on all hosts at once. Every step is safe to repeat, and a
// plan is made from what is found and not from what was attempted, so the next
// apply finishes an interrupted one and the one after that has nothing to do.
//
// SSH is used to install only. Once agents run, the spec goes to the managers,
// who start the services.
package provision
