<?php
// SPDX-License-Identifier: MIT
// Takes a catalogue through SQLite, two encodings and XML, and prints digests of it.

$database = new PDO('sqlite::memory:');
$database->exec('CREATE TABLE items (id INTEGER PRIMARY KEY, title TEXT)');
$insert = $database->prepare('INSERT INTO items VALUES (?, ?)');
for ($id = 0; $id < 60000; $id++) {
	$insert->execute([$id, str_repeat('größe ', $id % 20) . md5((string)$id)]);
}

$document = new DOMDocument('1.0', 'UTF-8');
$root = $document->appendChild($document->createElement('catalogue'));
foreach ($database->query('SELECT id, title FROM items ORDER BY title') as [$id, $title]) {
	$wide = mb_convert_encoding(mb_strtoupper($title), 'UTF-16LE', 'UTF-8');
	$item = $document->createElement('item', mb_convert_encoding($wide, 'UTF-8', 'UTF-16LE'));
	$item->setAttribute('id', (string)$id);
	$root->appendChild($item);
}

$text = $document->saveXML();
$copy = new DOMDocument();
$copy->loadXML($text);
echo md5($text), ' ', (new DOMXPath($copy))->evaluate('sum(//item[contains(., "AB")]/@id)'), "\n";
