// Empty is the smallest program that there is to build.
package main

func main() {}
