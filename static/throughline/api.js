const main = document.getElementById("api");
// No validator: its badge would send the schema's address to another site.
SwaggerUIBundle({ domNode: main, url: main.dataset.schema, validatorUrl: null, deepLinking: true });
