// Package file reads text files as people save them, makes safe names, and replaces a file so
// that a reader, or a crash, finds all of it or none. It also reads the files of /proc.
package file
