//go:build !linux

package main

import "os"

func uncache(*os.File) {}
