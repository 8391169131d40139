// Package clock holds the timeouts after which farmrun decides that something has failed, and
// lets a thread that must poll MPI sleep between polls.
//
// FARMRUN_TIME_SCALE multiplies all the timeouts. Tests of faults set it below 1; a site whose
// network or file system pauses for long can set it above 1.
package clock
