# What a model may write in a call of the tool `note`, and the schemas that a client may give it.

names: [note.note, note.text, note., functions.note, "note:0", " note", Note, not, notes, a b]
keys: [a b, a.b, a-b, é, name, arguments, "1", from]
texts: ["", " a ", "\na\n", "a\n\nb", 'a"b', "a'b", 'a\b', 'a\', "<b>&amp;</b>", "é 🦜", "a}]", "a,b=c)", "a<"]

# By so many characters the text lags behind the tokens.
held_back: [1, 5, 14, 40]

past_arguments: ["", " ", "null", "[]", '"a"', "{", '{"text": null}', '{"text": {"a": [1, true]}}']

# Each value is written under each type.
values: [a, "", "7", "07", "1.50", "1e3", "True", "null", None, "[1]", '{"a": 1}', "[1", '"a"', '["a\d"]',
         7, -1.5, 2.0, 12345678901234567890, true, null, [], ["1", 2], {a: "1"}]
defined: {a: {type: integer}, b: {type: object, properties: {a: {type: integer}}}}
types:
- {type: string}
- {type: integer}
- {type: number}
- {type: boolean}
- {type: array, items: {type: integer}}
- {type: object, properties: {a: {type: integer}}}
- {type: [string, "null"]}
- {type: [integer, string]}
- {anyOf: [{type: string}, {type: array}]}
- {$ref: "#/$defs/a"}
- {anyOf: [{$ref: "#/$defs/b"}, {type: "null"}]}
- {enum: [a, 7, null]}
- {anyOf: [{anyOf: [{type: integer}, {type: boolean}]}, {type: "null"}]}
- {oneOf: [{type: [number, array]}, {type: object}]}
- {allOf: [{type: integer}], nullable: true}
- {description: a}
# They go four to a call, as its arguments `a` to `d`.
- {type: integer, minimum: 5}
- {$ref: "#/properties/a"}
- {type: array, items: {$ref: "#/properties/a"}}
- {anyOf: [{$ref: "#"}, {type: "null"}]}

# A call with `text` and `n` is forced under each.
schemas:
- {}
- {type: object}
- {type: object, properties: {}, additionalProperties: false}
- {type: object, additionalProperties: {type: [string, integer]}}
- {type: object, properties: {n: {type: integer}, text: {type: string}}, required: [n, text]}
- {type: object, properties: {text: true, n: false}}
- {type: object, properties: {text: {enum: [a fox, b]}, n: {const: 7}}, required: [text]}
- {type: object, properties: {text: {type: string, pattern: "^a"}, n: {type: integer, maximum: 9}}}
- {type: object, properties: {text: {type: [string, "null"]}, n: {anyOf: [{type: integer}, {type: "null"}]}}}
- {type: object, properties: {text: {type: string}, n: {$ref: "#/$defs/a"}}, $defs: {a: {type: integer}}}
- {type: object, properties: {text: {type: string}, n: {$ref: "#/definitions/a"}}, definitions: {a: {type: integer}}}
- {type: object, properties: {text: {type: string}, m: {type: integer}, n: {$ref: "#/properties/m"}}}
- {type: object, properties: {text: {type: string}, n: {anyOf: [{type: integer}, {$ref: "#"}]}}}
- {$ref: "#/$defs/a", $defs: {a: {type: object, properties: {text: {type: string}, n: {type: integer}}}}}
- {anyOf: [{type: object, properties: {text: {type: string}, n: {type: integer}}}, {type: object}]}
- {type: object, properties: {text: {$ref: "#/gone"}}}
- {type: object, properties: {text: {type: nothing}}}
- {type: object, properties: {text: {type: string, pattern: "("}}}
- {type: object, properties: {text: {enum: []}}}
- {type: object, properties: [text], required: text}
