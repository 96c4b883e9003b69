// Package nodemanager is YARN's NodeManager. It prepares containers, has the
// agent's launcher run them, measures them, and serves their map outputs and logs.
//
// Containers outlive this process. Each has a record in the role's folder from
// before it is launched until the ResourceManager says to forget it, and a new
// NodeManager adopts them by those records. Records are not synced: whatever
// loses them also ends the containers.
//
// Each scratch folder has apps/APPLICATION (a container's LOCAL_DIRS) and
// containers/CONTAINER (its working folder). The first also has cache, conf and
// logs/APPLICATION/CONTAINER. Containers may run under another account, and can
// write only the folders named in capitals. So the NodeManager fills such a
// folder before it opens it to them, and afterwards reads it only through an
// os.Root, lest a link lead it to its own secrets.
//
// Locking: manager.mu guards the applications, the containers and their
// records. Each container has one goroutine, which does its slow work unlocked.
package nodemanager
