package main

func interfaceCases(int) []row { return nil }
